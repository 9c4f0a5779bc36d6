#include <doctest/doctest.h>

#include <functional>

#include "control/telemetry.hpp"
#include "control/torque_limit.hpp"
#include "sim/sensors.hpp"
#include "tests/fixtures.hpp"

namespace {
thread_local int allocations = 0;
}

// The linker sends the core's calls of malloc, Eigen's included, and of operator new (_Znwm) through here.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void* __real_malloc(std::size_t bytes);
extern "C" void* __wrap_malloc(std::size_t bytes) {
  ++allocations;
  return __real_malloc(bytes);
}
extern "C" void* __real__Znwm(std::size_t bytes);
extern "C" void* __wrap__Znwm(std::size_t bytes) {
  ++allocations;
  return __real__Znwm(bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace hazardctl {
namespace {

struct Rig {
  const JointCommand& run(int ticks, const std::function<void(Inputs&)>& tamper = {}) {
    for (int i = 0; i < ticks; ++i) {
      inputs.state = test::standing_state(time_s += period_s);
      inputs.floor = floor.view(inputs.goal);
      inputs.floor.time_s = time_s;
      if (tamper) tamper(inputs);
      command = controller.tick(inputs);
      policy_runs += controller.ran_policy() ? 1 : 0;
    }
    return command;
  }
  void stand() {
    inputs.request = Request::kStandUp;
    run(60);
    REQUIRE(controller.mode() == Mode::kStanding);
  }
  bool damped_for(Hold hold) const {
    return controller.hold() == hold && command.kp.isZero() && command.kd.minCoeff() > 0;
  }

  std::shared_ptr<test::ConstantPolicy> policy = std::make_shared<test::ConstantPolicy>();
  Controller controller{FootstepSpec(), policy, 0.05};
  FloorSnapshot floor = test::Floor().mark(kHazard, {0.2, 0}, {0.4, 0.2}).snapshot();
  Inputs inputs;
  JointCommand command;
  double time_s = 100;
  double period_s = 0.002;
  int policy_runs = 0;
};

}  // namespace

TEST_CASE("the observation's terms fill the network's input exactly") {
  int size = 0;
  for (const auto& [name, count] : Walker::observation_terms()) size += count;
  CHECK(size == kObservationSize);
}

TEST_CASE("it starts damped, ramps from the measured pose when asked, and walks when given a goal") {
  Rig rig;
  rig.run(5);
  CHECK(rig.damped_for(Hold::kNone));
  rig.inputs.request = Request::kStandUp;
  CHECK(rig.run(1, [](Inputs& in) { in.state.q_rad.setZero(); }).q_rad.isZero());
  CHECK(rig.controller.mode() == Mode::kStandingUp);
  rig.stand();
  rig.inputs.goal = test::down_the_corridor();
  rig.run(20);
  CHECK(rig.controller.mode() == Mode::kWalking);
}

TEST_CASE("the policy runs at 50 Hz whether states come at 500 or 1000 Hz") {
  for (const int rate_hz : {500, 1000}) {
    Rig rig;
    rig.period_s = 1.0 / rate_hz;
    rig.stand();
    rig.policy_runs = 0;
    rig.run(rate_hz / 5);
    CHECK(rig.policy_runs == 10);
  }
}

TEST_CASE("a stale map, or a robot off the ground, stands instead of walking") {
  Rig rig;
  rig.stand();
  rig.inputs.goal = test::down_the_corridor();
  rig.run(100, [](Inputs& in) { in.floor.time_s -= 0.6; });
  CHECK(rig.controller.hold() == Hold::kMapStale);
  CHECK(rig.controller.mode() == Mode::kStanding);
  rig.run(250, [](Inputs& in) { in.state = test::standing_state(in.state.time_s, 0); });
  CHECK(rig.controller.hold() == Hold::kEstimateInvalid);
}

TEST_CASE("a few bad states are ridden out and leave no trace") {
  Rig rig;
  rig.stand();
  CHECK(rig.run(12, [](Inputs& in) { in.state.q_rad[3] = NAN; }).q_rad.allFinite());
  CHECK(rig.run(30).q_rad.allFinite());
  CHECK(rig.controller.mode() == Mode::kStanding);
}

TEST_CASE("each grave fault damps, and stays damped") {
  const std::vector<std::pair<Hold, std::function<void(Inputs&)>>> faults = {
      {Hold::kDampRequested, [](Inputs& in) { in.request = Request::kDamp; }},
      {Hold::kFalling, [](Inputs& in) { in.state.imu_orientation = rotation_from_vector({0, 1.1, 0}); }},
      {Hold::kStateLost, [](Inputs& in) { in.silence_s = 0.11; }},
      {Hold::kStateLost, [](Inputs& in) { in.state.time_s = 100; }},
      {Hold::kStateLost, [](Inputs& in) { in.state.gyro_radps.x() = NAN; }},
      {Hold::kPolicyFailed, {}}};
  for (const auto& [hold, tamper] : faults) {
    Rig rig;
    rig.stand();
    if (!tamper) rig.policy->value = NAN;
    CHECK(rig.run(55, tamper).q_rad.allFinite());
    CHECK(rig.damped_for(hold));
    rig.policy->value = 0;
    rig.inputs = {};
    rig.inputs.request = Request::kStandUp;
    rig.run(5);
    CHECK(rig.damped_for(hold));
  }
}

TEST_CASE("a target is shortened only where its torque would pass the limit") {
  Random random(6);
  const FootstepSpec spec;
  for (int trial = 0; trial < 20; ++trial) {
    RobotState state;
    state.dq_radps = random.within<JointVector>(10);
    const JointCommand asked{random.within<JointVector>(1.5), spec.kp, spec.kd};
    JointCommand sent = asked;
    limit_torque(state, sent);
    for (int joint = 0; joint < g1::kJoints; ++joint) {
      const auto torque_nm = [&](const JointCommand& command) {
        return spec.kp[joint] * command.q_rad[joint] - spec.kd[joint] * state.dq_radps[joint];
      };
      const double limit_nm = g1::kJointTable[joint].torque_limit_nm;
      CHECK(torque_nm(sent) == doctest::Approx(std::clamp(torque_nm(asked), -limit_nm, limit_nm)));
    }
  }
  Rig rig;
  rig.stand();
  rig.policy->value = 4;
  const JointVector error_rad = rig.run(10).q_rad - spec.default_pose_rad;
  CHECK(error_rad[g1::kAnklePitch] * spec.kp[g1::kAnklePitch] == doctest::Approx(35));
}

TEST_CASE("a tick allocates nothing, in any mode") {
  Rig rig;
  allocations = 0;
  rig.run(5);
  rig.inputs.request = Request::kStandUp;
  rig.run(60);
  rig.inputs.goal = test::down_the_corridor();
  rig.run(700);
  const Telemetry walking = telemetry_of(rig.controller);
  rig.inputs.goal = {Goal::Kind::kVelocity, 0, {0, 0.2, 0.5}, {}};
  rig.run(300);
  rig.inputs.request = Request::kDamp;
  rig.run(5);
  const int in_ticks = allocations;
  CHECK(in_ticks == 0);
  CHECK(walking.steps_taken >= 2);

  // The count does see both of the ways in which the core allocates.
  allocations = 0;
  const FloorField field(rig.floor.grid);
  CHECK(std::exchange(allocations, 0) > 0);
  Walker::observation_terms();
  CHECK(allocations > 0);
}

}  // namespace hazardctl
