#include "bindings/bindings.hpp"
#include "control/control_loop.hpp"
#include "link/robot_link.hpp"

namespace hazardctl {
namespace {

std::vector<Fault> listed(FaultSet faults) {
  std::vector<Fault> list;
  for (const FaultInfo& row : kFaults) {
    if (faults.has(row.fault)) list.push_back(row.fault);
  }
  return list;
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
      .def_readonly("whole_tick", &LoopTiming::whole_tick)
      .def_readonly("silent_ticks", &LoopTiming::silent_ticks)
      .def_readonly("realtime_priority", &LoopTiming::realtime_priority)
      .def_readonly("memory_locked", &LoopTiming::memory_locked)
      .def_property_readonly("tick_rate_hz", &LoopTiming::tick_rate_hz);

  using Loop = ControlLoop<RobotLink>;
  py::class_<Loop>(module, "ControlLoop")
      .def(py::init([](const Controller& controller, const std::shared_ptr<BoardFile>& file, bool needs_realtime,
                       const std::shared_ptr<MessageRing>& recording) {
             const std::shared_ptr<Board> board(file, &file->board());
             LinkConfig config = board->link();
             config.receive_priority = kLoopPriority;
             auto link = std::make_unique<RobotLink>(config);
             board->control_writer = link->writer_guid();
             return std::make_unique<Loop>(controller, std::move(link), board, FaultSet{Fault::kMotionService},
                                           needs_realtime, recording);
           }),
           py::arg("controller"), py::arg("board"), py::arg("needs_realtime"), py::arg("recording") = py::none())
      .def("act", &Loop::act)
      .def("excuse_lateness", &Loop::excuse_lateness)
      .def("set_alarm", &Loop::set_alarm)
      .def_property_readonly("counts", [](const Loop& loop) { return loop.link().counts(); })
      .def("set_goal", &Loop::set_goal)
      .def("pose_left_leg", &Loop::pose_left_leg)
      .def("set_floor", &Loop::set_floor, py::arg("floor"), py::arg("number") = 0)
      .def("take_telemetry",
           [](Loop& loop) {
             std::vector<Telemetry> ticks;
             for (Telemetry tick; loop.pop_telemetry(tick);) ticks.push_back(tick);
             return ticks;
           })
      .def("stop", &Loop::stop);
  module.def("request_realtime", &request_realtime);
  module.def("catch_exit_signals", &catch_exit_signals);
  module.def("told_to_exit", &told_to_exit);
}

}  // namespace

void bind_control(py::module_& module) {
  module.attr("STAND_UP_DURATION_S") = kStandUpDurationS;
  module.attr("POSING_SPEED_RADPS") = kPosingSpeedRadps;
  module.attr("IMU_IN_PELVIS_M") = g1::kImuInPelvisM;
  module.attr("PELVIS_HEIGHT_M") = kPelvisHeightM;
  py::class_<Rules>(module, "Rules")
      .def(py::init())
      .def_static("unattended", [] { return Rules::unattended(); })
      .def("fit", [](Rules& rules, std::uint8_t mode_machine) { rules.fitting_machines.set(mode_machine); })
      .def_readwrite("hardware", &Rules::hardware)
      .def_readwrite("dry_run", &Rules::dry_run)
      .def_readwrite("calibrating", &Rules::calibrating)
      .def_readwrite("blind", &Rules::blind)
      .def_readwrite("level_ground_only", &Rules::level_ground_only)
      .def_readwrite("max_speed_mps", &Rules::max_speed_mps)
      .def_readwrite("max_turn_radps", &Rules::max_turn_radps);
  py::class_<Foothold>(module, "Foothold")
      .def_readonly("position_m", &Foothold::position_m)
      .def_readonly("yaw_rad", &Foothold::yaw_rad);
  py::class_<Telemetry>(module, "Telemetry")
      .def(py::init())
      .def_readonly("mode", &Telemetry::mode)
      .def_readonly("hold", &Telemetry::hold)
      .def_readonly("refused_for", &Telemetry::refused_for)
      .def_readonly("latched", &Telemetry::latched)
      .def_readonly("paused", &Telemetry::paused)
      .def_readonly("hanging_confirmed", &Telemetry::hanging_confirmed)
      .def_readonly("crouching", &Telemetry::crouching)
      .def_readonly("stepping", &Telemetry::stepping)
      .def_readonly("remote_alive", &Telemetry::remote_alive)
      .def_readonly("load_share", &Telemetry::load_share)
      .def_readonly("odometry_epoch", &Telemetry::odometry_epoch)
      .def_readonly("goal", &Telemetry::goal)
      .def_readonly("state", &Telemetry::state)
      .def_readonly("velocity_mps", &Telemetry::velocity_mps)
      .def_property_readonly("faults", [](const Telemetry& telemetry) { return listed(telemetry.faults); })
      .def_readonly("pose", &Telemetry::pose)
      .def_readonly("steps_taken", &Telemetry::steps_taken)
      .def_readonly("stance_side", &Telemetry::stance_side)
      .def_readonly("target", &Telemetry::target)
      .def_readonly("next_target", &Telemetry::next_target)
      .def_readonly("landed_plan", &Telemetry::landed_plan)
      .def_property_readonly("balancing", &Telemetry::balancing);
  py::class_<Controller>(module, "Controller")
      .def(py::init<const Policy&, const std::optional<Policy>&, const Rules&>(), py::arg("policy"),
           py::arg("fallback"), py::arg("rules"))
      .def(
          "tick",
          [](Controller& controller, const RobotState& state, const Goal& goal, const FloorSnapshot& floor,
             const std::optional<LegVector>& left_leg_rad) {
            const JointCommand& command = controller.tick(
                {state, 0, OperatorAction::kNone, {}, Console::kAbsent, goal, true, floor.view(goal), left_leg_rad});
            // As the wire carries it: a row each for q, dq, tau, kp and kd.
            Eigen::Matrix<double, 5, g1::kJoints, Eigen::RowMajor> targets;
            targets << command.q_rad.transpose(), Eigen::Matrix<double, 2, g1::kJoints>::Zero(), command.kp.transpose(),
                command.kd.transpose();
            return targets;
          },
          py::arg("state"), py::arg("goal"), py::arg("floor"), py::arg("left_leg_rad") = py::none())
      .def_property_readonly("has_fallback",
                             [](const Controller& controller) { return controller.balancer().has_fallback(); })
      .def("telemetry", &telemetry_of);
  bind_loop(module);
}

}  // namespace hazardctl
