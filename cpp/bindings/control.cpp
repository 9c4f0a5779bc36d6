#include "bindings/bindings.hpp"
#include "control/control_loop.hpp"
#include "link/robot_link.hpp"
#include "policy/onnx_inference.hpp"

namespace hazardctl {
namespace {

void bind_policy(py::module_& module) {
  py::class_<FootstepSpec>(module, "FootstepSpec")
      .def(py::init())
      .def_readwrite("kp", &FootstepSpec::kp)
      .def_readwrite("kd", &FootstepSpec::kd)
      .def_readwrite("default_pose_rad", &FootstepSpec::default_pose_rad)
      .def_readwrite("action_scale_rad", &FootstepSpec::action_scale_rad);
  module.attr("POLICY_PERIOD_S") = kPolicyPeriodS;
  module.attr("ACTED_JOINTS") = kActedJoints;
  module.attr("ACTION_SIZE") = kActionSize;
  module.attr("OBSERVATION_SIZE") = kObservationSize;
  module.def("observation_terms", &Walker::observation_terms);
  py::class_<OnnxInference, std::shared_ptr<OnnxInference>>(module, "OnnxInference")
      .def(py::init<std::string, std::string>())
      .def_property_readonly("input_size", &OnnxInference::input_size)
      .def("metadata", &OnnxInference::metadata);
}

void bind_loop(py::module_& module) {
  py::class_<Histogram>(module, "Histogram")
      .def_property_readonly("count", &Histogram::count)
      .def_property_readonly("max_ns", &Histogram::max_ns)
      .def("percentile_ns", &Histogram::percentile_ns);
  py::class_<LoopTiming>(module, "LoopTiming")
      .def_readonly("wake_up", &LoopTiming::wake_up)
      .def_readonly("compute", &LoopTiming::compute)
      .def_readonly("policy_compute", &LoopTiming::policy_compute)
      .def_readonly("silent_ticks", &LoopTiming::silent_ticks)
      .def_readonly("realtime_priority", &LoopTiming::realtime_priority)
      .def_readonly("memory_locked", &LoopTiming::memory_locked)
      .def_property_readonly("tick_rate_hz", &LoopTiming::tick_rate_hz);

  using Loop = ControlLoop<RobotLink>;
  py::class_<Loop>(module, "ControlLoop")
      .def(py::init([](const Controller& controller, LinkConfig config) {
        config.receive_priority = kLoopPriority;
        return std::make_unique<Loop>(controller, std::make_unique<RobotLink>(config));
      }))
      .def("request", &Loop::request)
      .def("set_goal", &Loop::set_goal)
      .def("set_floor", &Loop::set_floor)
      .def("take_telemetry",
           [](Loop& loop) {
             std::vector<Telemetry> ticks;
             for (Telemetry tick; loop.pop_telemetry(tick);) ticks.push_back(tick);
             return ticks;
           })
      .def("stop", &Loop::stop);
  module.def("request_realtime", &request_realtime);
}

}  // namespace

void bind_control(py::module_& module) {
  bind_policy(module);
  module.attr("STAND_UP_DURATION_S") = kStandUpDurationS;
  module.attr("PELVIS_HEIGHT_M") = kPelvisHeightM;
  py::enum_<Mode>(module, "Mode")
      .value("DAMPED", Mode::kDamped)
      .value("STANDING_UP", Mode::kStandingUp)
      .value("STANDING", Mode::kStanding)
      .value("WALKING", Mode::kWalking);
  py::enum_<Hold>(module, "Hold")
      .value("NONE", Hold::kNone)
      .value("DAMP_REQUESTED", Hold::kDampRequested)
      .value("FALLING", Hold::kFalling)
      .value("STATE_LOST", Hold::kStateLost)
      .value("POLICY_FAILED", Hold::kPolicyFailed)
      .value("ESTIMATE_INVALID", Hold::kEstimateInvalid)
      .value("MAP_STALE", Hold::kMapStale)
      .value("NO_SAFE_STEP", Hold::kNoSafeStep);
  py::enum_<Request>(module, "Request")
      .value("NONE", Request::kNone)
      .value("STAND_UP", Request::kStandUp)
      .value("DAMP", Request::kDamp);
  py::class_<Foothold>(module, "Foothold")
      .def_readonly("position_m", &Foothold::position_m)
      .def_readonly("yaw_rad", &Foothold::yaw_rad);
  py::class_<Telemetry>(module, "Telemetry")
      .def(py::init())
      .def_readonly("mode", &Telemetry::mode)
      .def_readonly("hold", &Telemetry::hold)
      .def_readonly("pose", &Telemetry::pose)
      .def_readonly("steps_taken", &Telemetry::steps_taken)
      .def_readonly("stance_side", &Telemetry::stance_side)
      .def_readonly("target", &Telemetry::target)
      .def_readonly("next_target", &Telemetry::next_target)
      .def_readonly("landed_plan", &Telemetry::landed_plan)
      .def_property_readonly("balancing", &Telemetry::balancing);
  py::class_<Controller>(module, "Controller")
      .def(py::init<const FootstepSpec&, std::shared_ptr<OnnxInference>>())
      .def("tick",
           [](Controller& controller, const RobotState& state, Request request, const Goal& goal,
              const FloorSnapshot& floor) {
             // As the wire carries it: a row each for q, dq, tau, kp and kd.
             const JointCommand& command = controller.tick({state, 0, request, goal, floor.view(goal)});
             Eigen::Matrix<double, 5, g1::kJoints, Eigen::RowMajor> targets;
             targets << command.q_rad.transpose(), Eigen::Matrix<double, 2, g1::kJoints>::Zero(),
                 command.kp.transpose(), command.kd.transpose();
             return targets;
           })
      .def("telemetry", &telemetry_of);
  bind_loop(module);
}

}  // namespace hazardctl
