#include "gait/step_planner.hpp"

#include <limits>

#include "gait/swing_shape.hpp"
#include "robot/kinematics.hpp"

namespace hazardctl {
namespace {

constexpr double kUnseenCost = 40;  // Below a hazard's: when balance demands a step, unseen ground comes first.
constexpr double kMaxTurnRad = 0.35;
constexpr double kArrivedM = 0.1;
constexpr double kReviseAboveCost = 16;
constexpr double kChangeOfMindCost = 2, kChangeOfMindCostPerM = 50;
constexpr double kKeptClearanceM = -0.005;  // Less than a new foothold needs, so that a jittering map changes no minds.
constexpr double kSwingSpeedMps = 2.3;
constexpr double kMaxStrideM = 0.75;
constexpr double kHopelessLiftM = 0.32;    // Trying for this would only upset the robot.
constexpr double kShortfallCostPerM = 50;  // Enough to pass a hazard by a few centimetres.
constexpr double kEasyBalanceCost = 4;
constexpr double kAskewLungeCost = 150;  // A metre and radian. Feet that point off the route would land splayed.
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The capture point lands this far from a foothold if the step after it is to take no effort.
Vec2 capture_offset_m(const Vec2& next_step_m, double duration_s) {
  return next_step_m / (std::exp(kPendulumRatePerS * duration_s) + 0.3);
}

Footstep within_reach(Footstep step) {
  if (step.lift_m > kHopelessLiftM) step.duration_s -= 0.5 * (kMaxLiftM - kMinLiftM);
  step.lift_m = step.lift_m > kHopelessLiftM ? kMinLiftM : std::min(step.lift_m, kMaxLiftM);
  return step;
}

// Scores footholds for one swing. Steps are in the stance frame, mirrored so that y points to the swing foot's side.
class StepSearch {
 public:
  StepSearch(const Stance& stance, const FloorView& floor, const Goal& goal, bool closing)
      : stance_(stance), floor_(floor), sign_(side_sign(stance.swing_side)), closing_(closing), piloted_(goal.piloted) {
    double turn_rad = 0;
    if (closing) {
      wanted_m_ = next_wanted_m_ = {0, kStandWidthM};
    } else if (goal.kind == Goal::Kind::kRoute) {
      const double to_route_rad = wrap_rad(goal.route.frame().yaw_rad() - stance.planted.yaw_rad);
      const double most_rad = goal.route.max_turn_radps * kStepDurationS / goal.pace();
      turn_rad = std::clamp(to_route_rad, -most_rad, most_rad);
      // Far from the route's heading, it turns on the spot first.
      if (std::abs(to_route_rad) < 2 * kMaxTurnRad) {
        look_ahead_ = floor.look_ahead;
        wanted_m_.x() = next_wanted_m_.x() = goal.route.speed_mps * kStepDurationS / goal.pace();
        if (piloted_)
          lunge_cost_per_m_ = kLungeCostPerM + kAskewLungeCost * std::max(0.0, std::abs(to_route_rad) - 0.15);
      }
    } else {
      const Vec3 travel = goal.velocity * stance.usual_step_s;
      wanted_m_ += Vec2(travel.x(), sign_ * travel.y() + 0.5 * std::abs(travel.y()));
      next_wanted_m_ += Vec2(travel.x(), -sign_ * travel.y() + 0.5 * std::abs(travel.y()));
      turn_rad = travel.z();
      follows_way_ = piloted_;
      const double askew_rad = wrap_rad(floor.grid_in_odom.yaw_rad() - stance.planted.yaw_rad);
      if (goal.heads_forward() && std::abs(askew_rad) < kMaxTurnRad) look_ahead_ = floor.look_ahead;
    }
    turn_rad = std::clamp(turn_rad, -kMaxTurnRad, kMaxTurnRad);
    next_turn_rad_ = goal.kind == Goal::Kind::kVelocity ? turn_rad : 0;
    frame_ = Pose2(stance.planted.position_m, stance.planted.yaw_rad + turn_rad / 2);
    landing_ = Pose2(Vec2::Zero(), stance.planted.yaw_rad + turn_rad);
    if (look_ahead_ != nullptr) {
      const Vec2 in_grid_m = floor.grid_in_odom.to_local(stance.planted.position_m);
      wanted_m_.y() = next_wanted_m_.y() = look_ahead_->step_width_m(in_grid_m.x());
      due_m_ = std::max(0.25, look_ahead_->at(1 - stance.swing_side, in_grid_m, 0).next_step_m().x());
    }
    predict_capture_point();
    // A foot that reaches ahead of a body that is moving back would only speed it on its way.
    presses_on_ = follows_way_ && wanted_m_.x() > kCellM && balance_cost(wanted_m_) < kEasyBalanceCost;
  }

  Vec2 step_to(const Vec2& position_m) const { return mirrored(frame_.to_local(position_m)); }

  // Small while the ankle and the step's timing can bring the capture point to where this step wants it.
  double balance_cost(const Vec2& step_m) const {
    if (stance_.balanced) return 0;
    double least = kInfinity;
    const double swing_m = (step_m - swing_now_m_).norm();
    for (const Reach& reach : reaches_) {
      const Vec2 off_m = (step_m - reach.centre_m).cwiseAbs();
      // A sole is narrow, so sideways it pays to keep some of the ankle in hand.
      const double effort = square(std::min(off_m.y() / reach.half_size_m.y(), 1.5));
      const double miss_m2 = (off_m - reach.half_size_m).cwiseMax(0).squaredNorm();
      least =
          std::min(least, reach.cost + effort + 1300 * miss_m2 + 600 * square(std::max(0.0, swing_m - reach.swing_m)));
    }
    return least;
  }

  // A step that is cut short has to be taken again, from a worse start.
  void hold_to(const Vec2& step_m) { held_length_m_ = step_m.x(); }

  StepPlan evaluate_kept(const Vec2& step_m) const {
    return evaluate(step_m, quick_cost(step_m), kInfinity, kKeptClearanceM);
  }

  StepPlan best() const {
    // Starting from the likeliest step lets most others be dropped at their quick cost.
    Eigen::Array<double, kMaxStepCells - kMinStepCells + 1, kMaxWidthCells - kCrossingWidthCells + 1> quick;
    const auto step_at = [](Eigen::Index x, Eigen::Index y) -> Vec2 {
      return Vec2(x + kMinStepCells, y + kCrossingWidthCells) * kCellM;
    };
    for (Eigen::Index y = 0; y < quick.cols(); ++y) {
      for (Eigen::Index x = 0; x < quick.rows(); ++x) {
        const Vec2 step_m = step_at(x, y);
        const bool reachable =
            step_m.y() > least_width_m(step_m.x()) - 1e-6 && step_m.squaredNorm() < square(kMaxStrideM);
        quick(x, y) = reachable ? quick_cost(step_m) : kInfinity;
      }
    }
    Eigen::Index likeliest_x = 0;
    Eigen::Index likeliest_y = 0;
    const double least = quick.minCoeff(&likeliest_x, &likeliest_y);
    StepPlan best = evaluate(step_at(likeliest_x, likeliest_y), least, kInfinity);
    for (Eigen::Index y = 0; y < quick.cols(); ++y) {
      for (Eigen::Index x = 0; x < quick.rows(); ++x) {
        if (quick(x, y) >= best.cost) continue;
        if (const StepPlan plan = evaluate(step_at(x, y), quick(x, y), best.cost); plan.cost < best.cost) best = plan;
      }
    }
    return best;
  }

  // Whether a step leads anywhere, instead of marking time in front of something.
  bool makes_headway(const StepPlan& plan) const {
    const Vec2 in_place_m(0, look_ahead_ != nullptr ? wanted_m_.y() : kStepWidthM);
    const Vec2 wanted_m = wanted_m_ - in_place_m;
    const Vec2 step_m = step_to(plan.step.to.position_m);
    if (wanted_m.norm() < 0.05 || balance_cost(wanted_m_) > kReviseAboveCost) return true;
    const bool gains = (step_m - in_place_m).dot(wanted_m.normalized()) > kCellM / 2;
    const SoleSample next = floor_.under_sole(plan.next.to.position_m, landing_.forward());
    const bool next_is_seen = next.seen_clearance_m >= 0;
    // Once stopped, only a way on is worth starting for. On a route, a short step may be part of a way round.
    if (follows_way_) return gains || balance_cost(wanted_m_) >= kEasyBalanceCost;
    if (look_ahead_ == nullptr) return gains && (!stance_.was_blocked || (next_is_seen && next.clearance_m > 0.05));
    const Vec2 in_grid_m = floor_.grid_in_odom.to_local(plan.step.to.position_m);
    return (gains && !stance_.was_blocked) ||
           (next_is_seen && look_ahead_->leads_on(stance_.swing_side, in_grid_m, step_m.x()));
  }

 private:
  struct Reach {
    Vec2 centre_m;
    Vec2 half_size_m;
    double cost;
    double swing_m;  // As far as the foot can go in that time.
  };

  Vec2 mirrored(const Vec2& v) const { return {v.x(), sign_ * v.y()}; }
  Vec2 position_of(const Vec2& step_m) const { return frame_.to_parent(mirrored(step_m)); }

  void predict_capture_point() {
    constexpr std::array<std::array<double, 2>, 3> kTimingsAndCosts = {{{1, 0}, {0.6, 0.8}, {1.25, 0.5}}};
    const Vec2 ankle_authority_m(0.048, 0.025);
    const Vec2 next_step_authority_m(0.07, 0.035);
    const Vec2 offset_m = capture_offset_m({next_wanted_m_.x(), -next_wanted_m_.y()}, kStepDurationS);
    const double remaining_s = (1 - stance_.phase) * stance_.expected_step_s;
    swing_now_m_ = step_to(stance_.phase > 0 ? stance_.swing_now_m : stance_.swing_from.position_m);
    for (std::size_t i = 0; i < reaches_.size(); ++i) {
      const double growth = std::exp(kPendulumRatePerS * remaining_s * kTimingsAndCosts[i][0]);
      reaches_[i] = {step_to(stance_.capture_point_m) * growth - offset_m,
                     ankle_authority_m * (growth - 1) + next_step_authority_m, kTimingsAndCosts[i][1],
                     kSwingSpeedMps * remaining_s * kTimingsAndCosts[i][0]};
    }
  }

  double quick_cost(const Vec2& step_m) const {
    const Vec2 position_m = position_of(step_m);
    double cost = length_cost(step_m.x(), wanted_m_.x()) + width_cost(step_m.y(), wanted_m_.y()) + balance_cost(step_m);
    cost += kSplayCostPerM * std::max(0.0, step_m.lpNorm<1>() - kMaxSplayM);
    cost += kChangeOfMindCostPerM * std::max(0.0, held_length_m_ - step_m.x() - 0.03);
    if (presses_on_) cost += kShortfallCostPerM * std::max(0.0, wanted_m_.x() - step_m.x() - kCellM);
    if (look_ahead_ == nullptr) return cost;
    cost += lunge_cost_per_m_ * lunge_m(step_m.x());
    // The look-ahead underrates hard steps, so a robot could put one off for ever. Waiting grows dearer instead.
    cost += 15 * std::clamp(stance_.steps_in_place - 2, 0.0, 12.0) * std::max(0.0, due_m_ - step_m.x());
    const Vec2 in_grid_m = floor_.grid_in_odom.to_local(position_m);
    return cost + look_ahead_->at(stance_.swing_side, in_grid_m, step_m.x()).cost +
           look_ahead_->lane_cost(in_grid_m.y()) + look_ahead_->haste_cost(in_grid_m, step_m.x());
  }

  StepPlan evaluate(const Vec2& step_m, double quick_cost, double give_up_above,
                    double least_clearance_m = kMinClearanceM) const {
    const Vec2 position_m = position_of(step_m);
    const Vec2 in_grid_m = floor_.grid_in_odom.to_local(position_m);
    const Vec2 forward_in_grid = floor_.grid_in_odom.unrotate(landing_.forward());
    const SoleSample sole = floor_.floor().under_sole(in_grid_m, forward_in_grid);
    // Ground that has not been seen is taken to be level with the stance foot.
    const bool seen = sole.seen_clearance_m >= 0;
    const double rise_m = sole.seen_clearance_m > -kMaxClearanceM ? sole.ground_m - stance_.ground_m : 0;
    StepPlan plan;
    plan.closing = closing_;
    plan.piloted = piloted_;
    plan.cost = quick_cost + foothold_cost(floor_.floor(), sole, in_grid_m, forward_in_grid) +
                rise_cost(rise_m, step_m.x()) + (seen ? 0 : kUnseenCost);
    if (plan.cost > give_up_above) return plan;

    const Foothold to{position_m, landing_.yaw_rad(), std::clamp(rise_m, -kMaxRiseM, kMaxRiseM)};
    const Footstep step = shape_swing(stance_.swing_from, to, stance_.phase, {floor_, frame_, sign_, stance_.ground_m});
    plan.step = within_reach(step);
    plan.safe = sole.clearance_m >= least_clearance_m && seen && step.lift_m <= kMaxLiftM && rise_m == to.rise_m;
    plan.cost += lift_cost(std::min(step.lift_m, kHopelessLiftM));
    if (plan.cost > give_up_above) return plan;

    const Vec2 next_m =
        position_m +
        (look_ahead_ != nullptr
             ? floor_.grid_in_odom.rotate(look_ahead_->at(stance_.swing_side, in_grid_m, step_m.x()).next_step_m())
             : landing_.rotate({next_wanted_m_.x(), -sign_ * next_wanted_m_.y()}));
    const double next_rise_m = floor_.under_sole(next_m, landing_.forward()).ground_m - sole.ground_m;
    Footstep next{{next_m, to.yaw_rad + next_turn_rad_, to.rise_m + std::clamp(next_rise_m, -kMaxRiseM, kMaxRiseM)}};
    if (!closing_) {
      next =
          shape_swing(stance_.planted, next.to, 0, {floor_, landing_.moved_to(position_m), -sign_, stance_.ground_m});
    }
    plan.next = within_reach(next);
    const double behind_m = floor_.at(position_m - 0.13 * landing_.forward()).edge_m;
    if (step_to(next_m).x() - step_m.x() < 0.2)
      plan.capture_shift_m = std::clamp(0.03 - 1.2 * behind_m, 0.0, 0.06) * landing_.forward();
    // The look-ahead could only guess where that swing starts.
    plan.cost += 0.4 * std::min(lift_cost(next.lift_m), 30.0);
    return plan;
  }

  const Stance& stance_;
  const FloorView& floor_;
  const LookAhead* look_ahead_ = nullptr;
  double sign_;
  bool closing_;
  bool piloted_;
  Vec2 wanted_m_{0, kStepWidthM};
  Vec2 next_wanted_m_{0, kStepWidthM};
  bool follows_way_ = false;
  bool presses_on_ = false;
  double lunge_cost_per_m_ = 0;
  double due_m_ = 0;  // The length of step that gets the robot on from here.
  double held_length_m_ = -kInfinity;
  Pose2 frame_;
  Pose2 landing_;
  double next_turn_rad_ = 0;
  Vec2 swing_now_m_ = Vec2::Zero();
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
  return plan.step.to.position_m + plan.capture_shift_m +
         (plan.closing ? Vec2(0.3 * next_step_m) : capture_offset_m(next_step_m, plan.next.duration_s));
}

bool wants_to_walk(const Goal& goal, const Vec2& stance_m) {
  if (goal.kind == Goal::Kind::kRoute) return goal.route.frame().unrotate(goal.route.to_m - stance_m).x() > kArrivedM;
  return goal.moves();
}

StepPlan plan_step(const Stance& stance, const FloorView& floor, const Goal& goal) {
  if (!wants_to_walk(goal, stance.planted.position_m)) return closing_step(stance, floor, goal, false);
  const StepSearch search(stance, floor, goal, false);
  const StepPlan plan = search.best();
  return plan.safe && search.makes_headway(plan) ? plan : closing_step(stance, floor, goal, true);
}

StepPlan revise_step(const StepPlan& current, const Stance& stance, const FloorView& floor, const Goal& goal) {
  const bool closing = current.closing || !wants_to_walk(goal, stance.planted.position_m);
  StepSearch search(stance, floor, goal, closing);
  const Vec2 step_m = search.step_to(current.step.to.position_m);
  const StepPlan kept = search.evaluate_kept(step_m);
  if (kept.safe && search.balance_cost(step_m) < kReviseAboveCost) return current;

  if (!closing) search.hold_to(step_m);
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
