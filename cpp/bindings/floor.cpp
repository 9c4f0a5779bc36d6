#include "bindings/bindings.hpp"
#include "gait/floor_snapshot.hpp"
#include "mapping/shortest_paths.hpp"

namespace hazardctl {
namespace {

void require(bool condition, const char* name, double value, const char* limit) {
  if (!condition) throw py::value_error(py::str("{} is {}; give {}").format(name, value, limit));
}

void bind_goal(py::module_& module) {
  py::class_<Route>(module, "Route")
      .def(py::init([](const Vec2& from_m, const Vec2& to_m, double width_m, double speed_mps) {
             const double length_m = (to_m - from_m).norm();
             require(length_m > 0 && length_m < 1e4, "the route's length", length_m, "more than 0 and under 10 km");
             require(width_m >= 0.8 && width_m < 1e4, "width_m", width_m, "at least 0.8, which the robot needs");
             require(speed_mps >= 0.1 && speed_mps <= 0.7, "speed_mps", speed_mps, "0.1 to 0.7");
             return Route{from_m, to_m, width_m, speed_mps};
           }),
           py::arg("from_m"), py::arg("to_m"), py::arg("width_m"), py::arg("speed_mps"));
  py::class_<Goal>(module, "Goal")
      .def_static(
          "stand",
          [](double crouch_m) {
            require(crouch_m >= 0 && crouch_m <= kMaxCrouchM, "crouch_m", crouch_m, "0 to 0.15");
            return Goal{Goal::Kind::kStand, crouch_m, Vec3::Zero(), {}};
          },
          py::arg("crouch_m") = 0.0)
      .def_static(
          "velocity",
          [](double forward_mps, double left_mps, double turn_radps) {
            const auto within = [](const char* name, double value, int axis) {
              const std::string limit = py::str("{:g} to {:g}").format(kLeastVelocity[axis], kGreatestVelocity[axis]);
              require(value >= kLeastVelocity[axis] && value <= kGreatestVelocity[axis], name, value, limit.c_str());
            };
            within("forward_mps", forward_mps, 0);
            within("left_mps", left_mps, 1);
            within("turn_radps", turn_radps, 2);
            return Goal{Goal::Kind::kVelocity, 0, {forward_mps, left_mps, turn_radps}, {}};
          },
          py::arg("forward_mps") = 0.0, py::arg("left_mps") = 0.0, py::arg("turn_radps") = 0.0)
      .def_static("follow", [](const Route& route) { return Goal{Goal::Kind::kRoute, 0, Vec3::Zero(), route}; })
      .def_property_readonly("moves", &Goal::moves)
      .def_property_readonly("route_yaw_rad",
                             [](const Goal& goal) {
                               return goal.kind == Goal::Kind::kRoute ? std::optional(goal.route.frame().yaw_rad())
                                                                      : std::nullopt;
                             })
      .def_readonly("piloted", &Goal::piloted)
      .def("as_piloted",
           [](Goal goal) {
             goal.piloted = true;
             return goal;
           })
      .def("with_arms", [](Goal goal, const std::optional<ArmsVector>& arms_rad) {
        goal.arms_rad = arms_rad;
        return goal;
      });
}

void bind_map(py::module_& module) {
  py::class_<BodyPose>(module, "BodyPose")
      .def(py::init([](double time_s, const Vec3& pelvis_m, const Mat3& rotation, const JointVector& q_rad) {
             return BodyPose{time_s, pelvis_m, Quat(rotation), q_rad};
           }),
           py::arg("time_s"), py::arg("pelvis_m"), py::arg("rotation"), py::arg("q_rad"))
      .def_readonly("time_s", &BodyPose::time_s)
      .def_readonly("pelvis_m", &BodyPose::pelvis_m)
      .def_readonly("q_rad", &BodyPose::q_rad)
      .def_readonly("ground_m", &BodyPose::ground_m)
      .def_property_readonly("rotation",
                             [](const BodyPose& pose) -> Mat3 { return pose.orientation.toRotationMatrix(); })
      .def_property_readonly("yaw_rad",
                             [](const BodyPose& pose) { return yaw_rad_of(pose.orientation.toRotationMatrix()); });
  py::class_<FloorMap::Cell>(module, "MapCell")
      .def_property_readonly("seen", [](const FloorMap::Cell& cell) { return cell.votes > 0; })
      .def_readonly("hazard", &FloorMap::Cell::hazard)
      .def_readonly("ground_m", &FloorMap::Cell::ground_m)
      .def_readonly("top_m", &FloorMap::Cell::top_m)
      .def_readonly("seen_s", &FloorMap::Cell::seen_s);
  py::class_<FloorMap>(module, "FloorMap")
      .def(py::init([](int width, int height, const Vec2& focal_px, const Vec2& centre_px,
                       const Eigen::Matrix4d& in_link,
                       int link) { return FloorMap({width, height, focal_px, centre_px, Pose3(in_link), link}); }),
           py::arg("width"), py::arg("height"), py::arg("focal_px"), py::arg("centre_px"), py::arg("in_link"),
           py::arg("link") = 0)
      .def("at", &FloorMap::at, py::arg("point_m"))
      .def("add_pose", &FloorMap::add_pose)
      .def("pose_at", &FloorMap::pose_at, py::arg("time_s"))
      .def(
          "fuse",
          [](FloorMap& map, double capture_time_s, Layer<float> depth_m, Layer<float> hazard, Layer<float> brightness,
             bool among_walls) {
            return map.fuse({capture_time_s, std::move(depth_m), std::move(hazard), std::move(brightness)},
                            among_walls);
          },
          py::arg("capture_time_s"), py::arg("depth_m"), py::arg("hazard"), py::arg("brightness"),
          py::arg("among_walls") = false, Released())
      .def("snapshot", &FloorSnapshot::of, py::arg("goal"), py::arg("level_ground_only") = false, Released());
}

}  // namespace

void bind_floor(py::module_& module) {
  bind_goal(module);
  module.attr("CELL_M") = kCellM;
  module.attr("GRID_MOVES") = kGridMoves;
  module.def("cheapest_totals", &cheapest_totals, py::arg("cost"), py::arg("x"), py::arg("y"), Released());
  module.attr("LEAST_TOP_M") = kLeastTopM;
  py::class_<Pose2>(module, "Pose2")
      .def(py::init<Vec2, double>(), py::arg("origin_m"), py::arg("yaw_rad"))
      .def_property_readonly("yaw_rad", &Pose2::yaw_rad)
      .def("rotate", &Pose2::rotate)
      .def("to_parent", &Pose2::to_parent)
      .def("to_local", &Pose2::to_local);
  py::enum_<Surface>(module, "Surface")
      .value("UNSEEN", kUnseen)
      .value("SAFE", kSafe)
      .value("HAZARD", kHazard)
      .value("DOUBTFUL", kDoubtful)
      .value("DROP", kDrop);
  py::class_<FloorGrid>(module, "FloorGrid")
      .def(py::init<Layer<std::uint8_t>, Layer<float>, Layer<float>>(), py::arg("surface"), py::arg("ground_m"),
           py::arg("top_m"))
      .def_readonly("surface", &FloorGrid::surface)
      .def_readonly("ground_m", &FloorGrid::ground_m)
      .def_readonly("top_m", &FloorGrid::top_m);
  py::class_<Lane>(module, "Lane")
      .def(py::init<bool, double, double, double, std::optional<double>>(), py::arg("steered"), py::arg("centre_y_m"),
           py::arg("width_m"), py::arg("speed_mps"), py::arg("end_x_m") = py::none())
      .def_readonly("end_x_m", &Lane::end_x_m)
      .def_readonly("steered", &Lane::steered)
      .def_readonly("centre_y_m", &Lane::centre_y_m)
      .def_readonly("width_m", &Lane::width_m)
      .def_readonly("speed_mps", &Lane::speed_mps);
  py::class_<FloorSnapshot>(module, "FloorSnapshot")
      .def(py::init())
      .def(py::init<FloorGrid, Pose2, Goal, double>(), py::arg("grid"), py::arg("grid_in_odom"), py::arg("goal"),
           py::arg("time_s"))
      .def("sole_clearance_m",
           [](const FloorSnapshot& floor, const Vec2& centre_m, const Vec2& forward) {
             return floor.view({}).under_sole(centre_m, forward).clearance_m;
           })
      .def("look_along", &FloorSnapshot::look_along)
      .def_readonly("lane", &FloorSnapshot::lane)
      .def_readwrite("intruder_s", &FloorSnapshot::intruder_s)
      .def_readwrite("sight", &FloorSnapshot::sight)
      .def_readonly("grid", &FloorSnapshot::grid)
      .def_readwrite("grid_in_odom", &FloorSnapshot::grid_in_odom)
      .def_readwrite("time_s", &FloorSnapshot::time_s);
  bind_map(module);
}

}  // namespace hazardctl
