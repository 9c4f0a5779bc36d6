#include "gait/step_planner.hpp"

#include <limits>

#include "robot/kinematics.hpp"

namespace hazardctl {
namespace {

constexpr double kUnseenCost = 40;  // Below a hazard's: when balance demands a step, unseen ground comes first.
constexpr double kMaxTurnRad = 0.35;
constexpr double kArrivedM = 0.1;
constexpr double kReviseAboveCost = 12;
constexpr double kChangeOfMindCost = 2;
constexpr double kSwingSpeedMps = 2.0;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A higher step takes longer.
double duration_for_s(double lift_m) { return kStepDurationS + 0.5 * (lift_m - kMinLiftM); }

// The capture point lands this far from a foothold if the step after it is to take no effort.
Vec2 capture_offset_m(const Vec2& next_step_m) {
  return next_step_m / (std::exp(kPendulumRatePerS * kStepDurationS) + 0.3);
}

// Scores footholds for one swing. Steps are in the stance frame, mirrored so that y points to the swing foot's side.
class StepSearch {
 public:
  StepSearch(const Stance& stance, const FloorView& floor, const Goal& goal, bool closing)
      : stance_(stance), floor_(floor), sign_(side_sign(stance.swing_side)), closing_(closing) {
    double turn_rad = 0;
    if (closing) {
      wanted_m_ = next_wanted_m_ = {0, kStandWidthM};
    } else if (goal.kind == Goal::Kind::kRoute) {
      const double to_route_rad = wrap_rad(goal.route.frame().yaw_rad() - stance.planted.yaw_rad);
      turn_rad = to_route_rad;
      // Far from the route's heading, it turns on the spot first.
      if (std::abs(to_route_rad) < 2 * kMaxTurnRad) {
        look_ahead_ = floor.look_ahead;
        wanted_m_.x() = next_wanted_m_.x() = goal.route.speed_mps * kStepDurationS;
      }
    } else {
      const Vec3 travel = goal.velocity * stance.usual_step_s;
      wanted_m_ += Vec2(travel.x(), sign_ * travel.y() + 0.3 * std::abs(travel.y()));
      next_wanted_m_ += Vec2(travel.x(), -sign_ * travel.y() + 0.3 * std::abs(travel.y()));
      turn_rad = travel.z();
    }
    turn_rad = std::clamp(turn_rad, -kMaxTurnRad, kMaxTurnRad);
    next_turn_rad_ = goal.kind == Goal::Kind::kVelocity ? turn_rad : 0;
    frame_ = Pose2(stance.planted.position_m, stance.planted.yaw_rad + turn_rad / 2);
    landing_ = Pose2(Vec2::Zero(), stance.planted.yaw_rad + turn_rad);
    stance_ground_m_ = floor.under_sole(stance.planted.position_m, frame_.forward()).ground_m;
    predict_capture_point();
  }

  Vec2 step_to(const Vec2& position_m) const { return mirrored(frame_.to_local(position_m)); }

  // Zero while the ankle and the step's timing can bring the capture point to where this step wants it.
  double balance_cost(const Vec2& step_m) const {
    if (stance_.balanced) return 0;
    double least = kInfinity;
    for (const Reach& reach : reaches_) {
      const Vec2 miss_m = ((step_m - reach.centre_m).cwiseAbs() - reach.half_size_m).cwiseMax(0);
      least = std::min(least, reach.cost + 1300 * miss_m.squaredNorm());
    }
    return least;
  }

  StepPlan evaluate(const Vec2& step_m, double give_up_above = kInfinity) const {
    StepPlan plan;
    plan.closing = closing_;
    plan.cost = quick_cost(step_m);
    if (plan.cost > give_up_above) return plan;

    const Vec2 position_m = position_of(step_m);
    const Vec2 in_grid_m = floor_.grid_in_odom.to_local(position_m);
    const Vec2 forward_in_grid = floor_.grid_in_odom.unrotate(landing_.forward());
    const FloorSample sole = floor_.floor().under_sole(in_grid_m, forward_in_grid);
    plan.cost += foothold_cost(floor_.floor(), sole, in_grid_m, forward_in_grid);
    if (sole.seen_clearance_m < 0) plan.cost += kUnseenCost;
    if (plan.cost > give_up_above) return plan;

    const Foothold to{position_m, landing_.yaw_rad(), sole.ground_m - stance_ground_m_};
    const double lift_m = needed_lift_m(stance_.swing_from, to, stance_.phase);
    plan.step = footstep(to, lift_m);
    plan.safe = sole.clearance_m >= kMinClearanceM && sole.seen_clearance_m >= 0 && lift_m <= kMaxLiftM;
    plan.cost += lift_cost(lift_m);

    const Vec2 next_m =
        position_m + (look_ahead_ != nullptr
                          ? floor_.grid_in_odom.rotate(look_ahead_->at(stance_.swing_side, in_grid_m).next_step_m())
                          : landing_.rotate({next_wanted_m_.x(), -sign_ * next_wanted_m_.y()}));
    const Foothold next{next_m, to.yaw_rad + next_turn_rad_,
                        floor_.under_sole(next_m, landing_.forward()).ground_m - stance_ground_m_};
    const double next_lift_m = closing_ ? kMinLiftM : needed_lift_m(stance_.planted, next, 0);
    plan.next = footstep(next, next_lift_m);
    // The look-ahead could only guess where that swing starts.
    plan.cost += 0.4 * std::min(lift_cost(next_lift_m), 30.0);
    return plan;
  }

  StepPlan best() const {
    // Starting from the likeliest step lets most others be dropped at their quick cost.
    Vec2 likeliest_m = wanted_m_;
    double least = kInfinity;
    for_each_step([&](const Vec2& step_m) {
      if (const double cost = quick_cost(step_m); cost < least) {
        least = cost;
        likeliest_m = step_m;
      }
    });
    StepPlan best = evaluate(likeliest_m);
    for_each_step([&](const Vec2& step_m) {
      if (const StepPlan plan = evaluate(step_m, best.cost); plan.cost < best.cost) best = plan;
    });
    return best;
  }

  // Whether a step leads anywhere, instead of marking time in front of something.
  bool makes_headway(const StepPlan& plan) const {
    const Vec2 in_place_m(0, kStepWidthM);
    const Vec2 wanted_m = wanted_m_ - in_place_m;
    const Vec2 moved_m = step_to(plan.step.to.position_m) - in_place_m;
    if (wanted_m.norm() < 0.05 || balance_cost(wanted_m_) > kReviseAboveCost) return true;
    const bool gains = moved_m.dot(wanted_m.normalized()) > kCellM / 2;
    const FloorSample next = floor_.under_sole(plan.next.to.position_m, landing_.forward());
    const bool next_is_seen = next.seen_clearance_m >= 0;
    // Once stopped, only a way on is worth starting for. On a route, a short step may be part of a way round.
    if (look_ahead_ == nullptr) return gains && (!stance_.was_blocked || (next_is_seen && next.clearance_m > 0.05));
    return (gains && !stance_.was_blocked) || (next_is_seen && onward_cost(plan.step.to.position_m) < kHazardCost);
  }

 private:
  struct Reach {
    Vec2 centre_m;
    Vec2 half_size_m;
    double cost;
  };

  template <class Visit>
  static void for_each_step(Visit visit) {
    for (int x = kMinStepCells; x <= kMaxStepCells; ++x) {
      for (int y = kMinWidthCells; y <= kMaxWidthCells; ++y) visit(Vec2(x * kCellM, y * kCellM));
    }
  }

  static Footstep footstep(const Foothold& to, double lift_m) {
    lift_m = std::min(lift_m, kMaxLiftM);
    return {to, lift_m, duration_for_s(lift_m)};
  }

  Vec2 mirrored(const Vec2& v) const { return {v.x(), sign_ * v.y()}; }
  Vec2 position_of(const Vec2& step_m) const { return frame_.to_parent(mirrored(step_m)); }

  void predict_capture_point() {
    constexpr std::array<std::array<double, 2>, 3> kTimingsAndCosts = {{{1, 0}, {0.55, 0.8}, {1.25, 0.5}}};
    const Vec2 ankle_authority_m(0.055, 0.025);
    const Vec2 next_step_authority_m(0.07, 0.035);
    const Vec2 offset_m = capture_offset_m({next_wanted_m_.x(), -next_wanted_m_.y()});
    remaining_s_ = (1 - stance_.phase) * kStepDurationS;
    for (std::size_t i = 0; i < reaches_.size(); ++i) {
      const double growth = std::exp(kPendulumRatePerS * remaining_s_ * kTimingsAndCosts[i][0]);
      reaches_[i] = {step_to(stance_.capture_point_m) * growth - offset_m,
                     ankle_authority_m * (growth - 1) + next_step_authority_m, kTimingsAndCosts[i][1]};
    }
  }

  double quick_cost(const Vec2& step_m) const {
    const Vec2 position_m = position_of(step_m);
    double cost = stride_cost(step_m, wanted_m_) + balance_cost(step_m);
    if (stance_.phase > 0) {
      cost += 600 * square(std::max(0.0, (position_m - stance_.swing_now_m).norm() - kSwingSpeedMps * remaining_s_));
    }
    // The look-ahead underrates tight passages, so a robot could put one off for ever. Waiting grows dearer instead.
    if (look_ahead_ != nullptr)
      cost += 12 * std::clamp(stance_.steps_in_place - 3, 0, 10) * std::max(0.0, 0.25 - step_m.x());
    return cost + onward_cost(position_m);
  }

  double onward_cost(const Vec2& position_m) const {
    if (look_ahead_ == nullptr) return 0;
    const Vec2 in_grid_m = floor_.grid_in_odom.to_local(position_m);
    return look_ahead_->at(stance_.swing_side, in_grid_m).cost + look_ahead_->lane_cost(in_grid_m.y());
  }

  // The lift that takes the whole sole over everything on what is left of its arc.
  double needed_lift_m(const Foothold& from, const Foothold& to, double from_phase) const {
    const Footstep level{to, 0, kStepDurationS};
    double lift_m = kMinLiftM;
    for (int i = 0; i <= 10; ++i) {
      const double phase = 0.22 + 0.056 * i;
      if (phase < from_phase) continue;
      const Vec3 point_m = swing_point_m(from, level, phase);
      const double above_m =
          floor_.under_sole(point_m.head<2>(), frame_.forward()).barrier_m - stance_ground_m_ - point_m.z();
      if (above_m > 0) lift_m = std::max(lift_m, (above_m + kLiftMarginM) / swing_lift(phase));
    }
    return lift_m;
  }

  const Stance& stance_;
  const FloorView& floor_;
  const LookAhead* look_ahead_ = nullptr;
  double sign_;
  bool closing_;
  Vec2 wanted_m_{0, kStepWidthM};
  Vec2 next_wanted_m_{0, kStepWidthM};
  Pose2 frame_;
  Pose2 landing_;
  double next_turn_rad_ = 0;
  double stance_ground_m_ = 0;
  double remaining_s_ = 0;
  std::array<Reach, 3> reaches_{};
};

StepPlan closing_step(const Stance& stance, const FloorView& floor, const Goal& goal, bool blocked) {
  StepPlan plan = StepSearch(stance, floor, goal, true).best();
  plan.blocked = blocked;
  return plan;
}

}  // namespace

Vec2 landing_capture_point_m(const StepPlan& plan) {
  const Vec2 next_step_m = plan.next.to.position_m - plan.step.to.position_m;
  return plan.step.to.position_m + (plan.closing ? Vec2(0.3 * next_step_m) : capture_offset_m(next_step_m));
}

bool wants_to_walk(const Goal& goal, const Vec2& stance_m) {
  if (goal.kind == Goal::Kind::kRoute) return goal.route.frame().unrotate(goal.route.to_m - stance_m).x() > kArrivedM;
  return goal.kind == Goal::Kind::kVelocity && goal.velocity.norm() > 0.02;
}

StepPlan plan_step(const Stance& stance, const FloorView& floor, const Goal& goal) {
  if (!wants_to_walk(goal, stance.planted.position_m)) return closing_step(stance, floor, goal, false);
  const StepSearch search(stance, floor, goal, false);
  const StepPlan plan = search.best();
  return plan.safe && search.makes_headway(plan) ? plan : closing_step(stance, floor, goal, true);
}

StepPlan revise_step(const StepPlan& current, const Stance& stance, const FloorView& floor, const Goal& goal) {
  const bool closing = current.closing || !wants_to_walk(goal, stance.planted.position_m);
  const StepSearch search(stance, floor, goal, closing);
  const Vec2 step_m = search.step_to(current.step.to.position_m);
  const StepPlan kept = search.evaluate(step_m);
  if (kept.safe && search.balance_cost(step_m) < kReviseAboveCost) return current;

  StepPlan best = search.best();
  if (!best.safe && !closing)
    best = closing_step(stance, floor, goal, true);
  else if (best.cost + kChangeOfMindCost > kept.cost)
    return current;
  // The foot is on its way: its arc may rise, but neither sinks nor changes its pace.
  best.step.lift_m = std::max(best.step.lift_m, current.step.lift_m);
  best.step.duration_s = current.step.duration_s;
  return best;
}

}  // namespace hazardctl
