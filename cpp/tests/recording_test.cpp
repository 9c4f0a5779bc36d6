#include <random>

#include "recording/replayer.hpp"
#include "recording/tap.hpp"
#include "tests/rig.hpp"

namespace hazardctl {
namespace {

constexpr std::size_t kMessageHeadBytes = 31;

RingReader reader_of(const MessageRing& ring) {
  return RingReader("/proc/self/fd/" + std::to_string(ring.descriptor()));
}

std::vector<std::string> messages_in(const std::string& records) {
  std::vector<std::string> messages;
  for (std::uint64_t at = 0, length = 0; at < records.size(); at += 9 + length) {
    std::memcpy(&length, &records[at + 1], sizeof(length));
    messages.push_back(records.substr(at + kMessageHeadBytes, 9 + length - kMessageHeadBytes));
  }
  return messages;
}

std::string row_of(TickRecord tick) {
  std::string row(4096, '\0');
  Archive archive = Archive::saving(row.data(), row.size());
  tick.keep(archive);
  return row.substr(0, archive.used());
}

TickRecord tick_of(const std::string& row) {
  TickRecord tick;
  Archive archive = Archive::loading(row.data(), row.size());
  tick.keep(archive);
  return tick;
}

// A walk whose network is ever later, and at last fails, with every kind of input on the way.
struct TappedWalk {
  explicit TappedWalk(bool blind) : blind(blind), rig(blind ? test::Rig(test::knee_spec()) : test::Rig()) {
    const auto ring = std::make_shared<MessageRing>(8'000'000, 0);
    Tap tap(ring, rig.controller);
    const std::map<int, OperatorAction> actions = {
        {5, OperatorAction::kConfirmHanging}, {6, OperatorAction::kStandUp}, {90, OperatorAction::kBalance}};
    rig.network->value = 0.25;
    floor.time_s = 100.4;
    for (int i = 0; i < kTicks; ++i) {
      Inputs& inputs = rig.inputs;
      inputs.silence_s = i % 97 == 50 ? 0.002 : 0;
      inputs.state.time_s += inputs.silence_s > 0 ? 0 : 0.002;
      inputs.state.gyro_radps.z() = 1e-3 * std::sin(i);
      inputs.state.battery_percent = i < 1500 ? std::nullopt : std::optional(80);
      inputs.action = actions.count(i) > 0 ? actions.at(i) : OperatorAction::kNone;
      if (i == 7) rig.carry(1);
      if (i == 300) inputs.goal = test::at_velocity(0.25, 0.05, 0.1);
      if (i == 900) inputs.goal.arms_rad = ArmsVector::Constant(0.3);
      inputs.goal_renewed = i % 10 == 0;
      rig.network->late_ticks = i / 300;
      rig.network->crashes = i > 1700;

      TickRecord tick;
      tick.inputs = inputs;
      tick = tick_of(row_of(tick));  // Rounded, as by the wire.
      tick.inputs.floor = floor_at(i).view(rig.controller.operator_watch().goal());
      tick.take_outcome(rig.controller, rig.controller.tick(tick.inputs));
      if (rig.controller.balancing()) inputs.state.q_rad += 0.01 * (tick.command.q_rad - inputs.state.q_rad);
      tap.add(tick, rig.controller, i, false);
    }
    auto records = reader_of(*ring).read();
    rows = messages_in(records[kTickChannel]);
    snapshots = messages_in(records[kSnapshotChannel]);
  }

  const FloorSnapshot& floor_at(std::size_t tick) {
    floor.time_s = 100 + 0.0019 * static_cast<double>(tick);
    return floor;
  }

  // Its networks are never late, and never fail.
  Replayer replayer(float answer = 0.25, double tolerance = 0, bool same_networks = true) const {
    const auto network =
        blind ? std::make_shared<test::ConstantPolicy>(1, 1) : std::make_shared<test::ConstantPolicy>();
    network->value = answer;
    return {blind ? Policy{test::knee_spec(), network} : Policy{FootstepSpec(), network},
            Policy{FootstepSpec(), std::make_shared<test::ConstantPolicy>()}, test::quick_rules(), same_networks,
            tolerance};
  }

  std::size_t first_difference(Replayer& replayer, std::size_t first = 0) {
    for (; first < rows.size(); ++first) {
      TickRecord tick = tick_of(rows[first]);
      replayer.tick(tick, floor_at(first));
      if (row_of(tick) != rows[first]) break;
    }
    return first;
  }

  static constexpr int kTicks = 2100;
  bool blind;
  test::Rig rig;
  FloorSnapshot floor = test::open_floor();
  std::vector<std::string> rows;
  std::vector<std::string> snapshots;
};

TEST_CASE("a ring's reader gets whole messages in order, and counts exactly those that were overwritten") {
  MessageRing ring(1000, 0);
  RingReader reader = reader_of(ring);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<std::string> sent;
  std::size_t received = 0;
  for (int round = 0; round < 300; ++round) {
    for (std::size_t count = 1 + random() % 12; count > 0; --count) {
      sent.emplace_back(random() % 200, static_cast<char>(sent.size()));
      REQUIRE(ring.push(7, 0, sent.back()) == sent.size());
    }
    const std::vector<std::string> got = messages_in(reader.read()[7]);
    received += got.size();
    REQUIRE(!got.empty());
    REQUIRE(std::equal(got.rbegin(), got.rend(), sent.rbegin()));
  }
  CHECK(received + reader.dropped().at(7) == sent.size());
  CHECK(reader.read().empty());

  ring.push(8, 0, std::string(600, 'x'));
  ring.push(8, 0, "fits");
  CHECK(messages_in(reader.read()[8]) == std::vector<std::string>{"fits"});
  CHECK(reader.dropped().at(8) == 1);
}

TEST_CASE("replay gives the same ticks, from the start or a snapshot, however late the network was") {
  for (const bool blind : {false, true}) {
    TappedWalk walk(blind);
    REQUIRE(walk.rig.controller.hold() == Fault::kPolicyReplaced);
    Replayer whole = walk.replayer();
    CHECK(walk.first_difference(whole) == TappedWalk::kTicks);

    REQUIRE(walk.snapshots.size() == 2);  // One while it walks, and one on the shipped policy.
    for (const std::string& snapshot : walk.snapshots) {
      std::uint64_t next_tick = 0;
      std::memcpy(&next_tick, snapshot.data(), sizeof(next_tick));
      const std::string state = snapshot.substr(12);
      Replayer resumed = walk.replayer();
      CHECK(!resumed.resume(state.substr(1)));
      CHECK(!resumed.resume(std::string(state.size(), '\1')));
      REQUIRE(resumed.resume(state));
      CHECK(walk.first_difference(resumed, next_tick) == TappedWalk::kTicks);
    }
  }
}

TEST_CASE("replay forgives a network within the tolerance, and no more") {
  TappedWalk walk(false);
  Replayer near = walk.replayer(0.2505F, 1e-3);
  CHECK(walk.first_difference(near) == TappedWalk::kTicks);
  CHECK(near.largest_forgiven() == doctest::Approx(5e-4).epsilon(0.01).scale(0));
  Replayer far = walk.replayer(0.252F, 1e-3);
  CHECK(walk.first_difference(far) == 90);
  Replayer punctual = walk.replayer(0.25, 0, false);
  CHECK(walk.first_difference(punctual) / 10 == 30);
}

}  // namespace
}  // namespace hazardctl
