#include "control/telemetry.hpp"
#include "guard/black_box.hpp"
#include "recording/tap.hpp"
#include "tests/rig.hpp"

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

TEST_CASE("a tick allocates nothing, in any mode, with either kind of policy or its stand-in") {
  const FloorSnapshot floor = test::Floor().mark(kHazard, {0.2, 0}, {0.4, 0.2}).snapshot();
  const auto black_box = std::make_unique<BlackBox>();
  for (const bool blind : {false, true}) {
    test::Rig rig = blind ? test::Rig(test::knee_spec()) : test::Rig();
    rig.inputs.floor = floor.view(test::down_the_corridor());
    Tap tap(std::make_shared<MessageRing>(1'000'000, 0), rig.controller);
    allocations = 0;
    rig.run(5);
    rig.act(OperatorAction::kConfirmHanging);
    rig.act(OperatorAction::kStandUp);
    rig.carry(1);
    rig.run(70);
    rig.act(OperatorAction::kBalance);
    rig.inputs.goal = test::down_the_corridor();
    rig.run(700);
    const Telemetry walking = telemetry_of(rig.controller);
    black_box->add(walking.state, rig.command, walking.mode, walking.hold);
    TickRecord record;
    record.take_outcome(rig.controller, rig.command);
    for (std::uint64_t i = 0; i < 2 * Tap::kTicksPerSnapshot; ++i) tap.add(record, rig.controller, 0, true);
    rig.inputs.goal = test::at_velocity(0, 0.2, 0.5);
    rig.inputs.goal.arms_rad = ArmsVector::Zero();
    rig.run(200);
    rig.network->value = NAN;
    rig.run(40);
    const Fault hold = rig.controller.hold();
    rig.inputs.alarms.add(Fault::kBatteryEmpty);
    rig.ticks_to(Mode::kDamped);
    const int in_ticks = allocations;
    CHECK(in_ticks == 0);
    CHECK((blind ? walking.stepping : walking.steps_taken >= 2));
    CHECK(hold == Fault::kPolicyReplaced);
    CHECK(test::damps(rig.command));
  }

  // The count does see both of the ways in which the core allocates.
  allocations = 0;
  const FloorField field(floor.grid);
  CHECK(std::exchange(allocations, 0) > 0);
  Walker::observation_terms();
  CHECK(allocations > 0);
}

}  // namespace hazardctl
