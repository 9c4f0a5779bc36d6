// Where the robot is told to go.
#pragma once

#include <cstdint>
#include <optional>

#include "gait/footstep.hpp"

namespace hazardctl {

constexpr double kMaxCrouchM = 0.15;
// What the footstep policy was trained to follow.
constexpr g1::Xyz kLeastVelocity = {-0.4, -0.25, -0.8}, kGreatestVelocity = {0.7, 0.25, 0.8};
// Among walls, quicker steps answer a push sooner, and the body strays a quarter less.
constexpr double kPilotedPace = 1.25;

// A straight corridor in the odometry frame.
struct Route {
  Vec2 from_m = Vec2::Zero();
  Vec2 to_m = Vec2::UnitX();
  double width_m = 2;
  double speed_mps = 0.5;
  double max_turn_radps = 1;  // The controller sets it from its rules.

  // x runs along the centre line, from its start.
  Pose2 frame() const { return {from_m, std::atan2(to_m.y() - from_m.y(), to_m.x() - from_m.x())}; }
};

struct Goal {
  enum class Kind : std::uint8_t { kStand, kVelocity, kRoute };

  bool moves() const { return kind == Kind::kRoute || (kind == Kind::kVelocity && velocity.norm() > 0.02); }
  double pace() const { return piloted ? kPilotedPace : 1; }
  // Such a velocity is a walk along the robot's own heading, which the look-ahead can serve as it does a route.
  bool heads_forward() const {
    return kind == Kind::kVelocity && !piloted && velocity.x() >= 0.1 && std::abs(velocity.y()) < 0.05 &&
           std::abs(velocity.z()) < 0.3;
  }

  Kind kind = Kind::kStand;
  double crouch_m = 0;           // While standing.
  Vec3 velocity = Vec3::Zero();  // Forward and left in m/s, then turning in rad/s.
  Route route;
  std::optional<ArmsVector> arms_rad = std::nullopt;  // Without a pose, the arms are the policy's.
  bool arms_frozen = false;
  // The velocity follows a way that was planned on the map, so the feet keep to it even where it is narrow.
  bool piloted = false;
};

}  // namespace hazardctl
