#include "recording/records.hpp"

namespace hazardctl {
namespace {

using U8 = std::uint8_t;
constexpr int kJointCount = g1::kJoints;

// Gives `keep` the value, or a stand-in for an absent one.
template <class Value, class Keep>
void keep_optional(Archive& archive, const char* flag, std::optional<Value>& optional, const Value& absent, Keep keep) {
  bool present = optional.has_value();
  Value value = optional.value_or(absent);
  archive.number<bool>(flag, present);
  keep(value);
  optional = present ? std::optional(value) : std::nullopt;
}

void keep_faults(Archive& archive, const char* name, FaultSet& faults) {
  std::uint64_t bits = faults.bits();
  archive.number<std::uint64_t>(name, bits);
  faults = FaultSet(bits);
}

void keep_rotation(Archive& archive, const char* name, Quat& rotation) {
  std::array<double, 4> wxyz = {rotation.w(), rotation.x(), rotation.y(), rotation.z()};
  archive.numbers<float, 4>(name, wxyz);
  rotation = Quat(wxyz[0], wxyz[1], wxyz[2], wxyz[3]);
}

// The wire carries floats, so nothing is lost.
void keep_state(Archive& archive, RobotState& state) {
  archive.number<double>("robot_time_s", state.time_s);
  keep_rotation(archive, "imu_wxyz", state.imu_orientation);
  archive.numbers<float, 3>("gyro_radps", state.gyro_radps);
  archive.numbers<float, 3>("accelerometer_mps2", state.accelerometer_mps2);
  archive.numbers<float, kJointCount>("q_rad", state.q_rad);
  archive.numbers<float, kJointCount>("dq_radps", state.dq_radps);
  archive.numbers<float, kJointCount>("torque_nm", state.torque_nm);
  keep_optional<Vec2>(archive, "has_roll_pitch", state.roll_pitch_rad, Vec2::Zero(),
                      [&](Vec2& value) { archive.numbers<float, 2>("roll_pitch_rad", value); });
  keep_optional(archive, "has_yaw", state.yaw_rad, 0.0,
                [&](double& value) { archive.number<float>("yaw_rad", value); });
  keep_optional(archive, "has_battery", state.battery_percent, -1,
                [&](int& value) { archive.number<std::int16_t>("battery_percent", value); });
  archive.number<U8>("mode_machine", state.mode_machine);
  archive.numbers<std::int16_t, kJointCount>("casing_c", state.casing_c);
  archive.numbers<std::int16_t, kJointCount>("winding_c", state.winding_c);
  archive.numbers<std::uint32_t, kJointCount>("motor_faults", state.motor_faults);
  archive.number<bool>("remote_heard", state.remote.heard);
  archive.number<std::uint16_t>("buttons", state.remote.buttons);
  archive.numbers<float, 3>("sticks", state.remote.sticks);
}

void keep_goal(Archive& archive, Goal& goal) {
  archive.number<U8>("goal_kind", goal.kind);
  archive.number<double>("goal_crouch_m", goal.crouch_m);
  archive.numbers<double, 3>("goal_velocity", goal.velocity);
  archive.numbers<double, 2>("route_from_m", goal.route.from_m);
  archive.numbers<double, 2>("route_to_m", goal.route.to_m);
  archive.number<double>("route_width_m", goal.route.width_m);
  archive.number<double>("route_speed_mps", goal.route.speed_mps);
  keep_optional<ArmsVector>(archive, "has_arms", goal.arms_rad, ArmsVector::Zero(),
                            [&](ArmsVector& value) { archive.numbers<double, 2 * g1::kArmJoints>("arms_rad", value); });
  archive.number<bool>("arms_frozen", goal.arms_frozen);
  archive.number<bool>("piloted", goal.piloted);
}

void keep_inputs(Archive& archive, Inputs& inputs) {
  bool fresh = inputs.silence_s == 0;
  keep_state(archive, inputs.state);
  archive.number<bool>("fresh", fresh);
  archive.number<double>("silence_s", inputs.silence_s);
  archive.number<U8>("operator_action", inputs.action);
  keep_faults(archive, "alarms", inputs.alarms);
  archive.number<U8>("console", inputs.console);
  keep_goal(archive, inputs.goal);
  archive.number<bool>("goal_renewed", inputs.goal_renewed);
  keep_optional<LegVector>(archive, "has_left_leg", inputs.left_leg_rad, LegVector::Zero(),
                           [&](LegVector& value) { archive.numbers<double, g1::kLegJoints>("left_leg_rad", value); });
}

template <class Stored, class Value>
void show(Archive& archive, const char* name, Value value) {
  archive.number<Stored>(name, value);
}

template <class Stored, class... Values>
void show_all(Archive& archive, const char* name, Values... each) {
  std::array<Stored, sizeof...(Values)> values = {static_cast<Stored>(each)...};
  archive.numbers<Stored, sizeof...(Values)>(name, values);
}

void show_place(Archive& archive, const char* name, const Vec3& point_m, double yaw_rad) {
  show_all<float>(archive, name, point_m.x(), point_m.y(), point_m.z(), yaw_rad);
}

}  // namespace

void TickRecord::take_outcome(const Controller& controller, const JointCommand& given) noexcept {
  reply = controller.balancing() ? controller.balancer().reply() : Reply();
  command = given;
  mode = controller.mode();
  hold = controller.hold();
  faults = controller.supervisor().faults();
}

void TickRecord::keep(Archive& archive) {
  archive.number<std::uint64_t>("number", number);
  keep_inputs(archive, inputs);
  archive.number<std::uint32_t>("map_number", map_number);
  int answer = reply.answer ? static_cast<int>(*reply.answer) + 1 : 0;
  archive.number<U8>("answer", answer);
  reply.answer = answer > 0 ? std::optional(static_cast<Answer>(std::min(answer - 1, 2))) : std::nullopt;
  archive.numbers<float, Reply::kSize>("network_output", reply.output);
  show<bool>(archive, "acted", reply.answer == Answer::kReady);

  archive.numbers<float, kJointCount>("target_rad", command.q_rad);
  archive.numbers<float, kJointCount>("kp", command.kp);
  archive.numbers<float, kJointCount>("kd", command.kd);
  archive.number<U8>("mode", mode);
  archive.number<U8>("hold", hold);
  keep_faults(archive, "faults", faults);
  archive.number<U8>("sent", sent);
  for (std::int64_t* time_ns : {&wake_up_ns, &compute_ns}) *time_ns = std::clamp<std::int64_t>(*time_ns, 0, UINT32_MAX);
  archive.number<std::uint32_t>("wake_up_ns", wake_up_ns);
  archive.number<std::uint32_t>("compute_ns", compute_ns);
}

void describe_estimate(Archive& archive, const Controller& controller) {
  const Estimate& estimate = controller.estimate();
  const Gait& gait = controller.walker().gait();
  const auto& [left, right] = estimate.feet;
  Quat orientation(estimate.pelvis_rotation);
  show<double>(archive, "robot_time_s", controller.state().time_s);
  show<U8>(archive, "mode", controller.mode());
  show<std::uint32_t>(archive, "odometry_epoch", controller.odometry_epoch());
  show_all<float>(archive, "pelvis_m", estimate.pelvis_m.x(), estimate.pelvis_m.y(), estimate.pelvis_m.z());
  keep_rotation(archive, "pelvis_wxyz", orientation);
  const Vec3& velocity_mps = estimate.velocity_mps;
  show_all<float>(archive, "velocity_mps", velocity_mps.x(), velocity_mps.y(), velocity_mps.z());
  show<bool>(archive, "valid", estimate.valid);
  show_place(archive, "left_sole", left.sole_m, left.yaw_rad);
  show_place(archive, "right_sole", right.sole_m, right.yaw_rad);
  show_all<float>(archive, "load_n", left.load_n, right.load_n);
  show_all<bool>(archive, "in_contact", left.in_contact, right.in_contact);
  show<float>(archive, "load_share", controller.robot_watch().load_share());
  show<bool>(archive, "stepping", controller.balancing() && controller.balancer().stepping());
  show<std::uint32_t>(archive, "steps_taken", gait.steps_taken());
  show<U8>(archive, "stance_side", gait.stance_side());
  const double ground_m = estimate.feet[gait.stance_side()].sole_m.z();
  const Foothold& target = gait.plan().step.to;
  const Foothold& next = gait.plan().next.to;
  show_place(archive, "target", with_z(target.position_m, ground_m + target.rise_m), target.yaw_rad);
  show_place(archive, "next_target", with_z(next.position_m, ground_m + next.rise_m), next.yaw_rad);
  show_place(archive, "landed_plan", with_z(gait.last_first_plan().position_m, ground_m),
             gait.last_first_plan().yaw_rad);
}

}  // namespace hazardctl
