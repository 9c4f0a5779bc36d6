#include "gait/swing_shape.hpp"

namespace hazardctl {
namespace {

constexpr double kMaxBowM = 0.14;

template <class Visit>
void along_arc(double from_phase, Visit visit) {
  for (int i = 0; i <= 10; ++i) {
    if (const double phase = 0.22 + 0.056 * i; phase >= from_phase) visit(phase);
  }
}

}  // namespace

Footstep shape_swing(const Foothold& from, const Foothold& to, double from_phase, const SwingSetting& setting) {
  Footstep step{to, 0};
  const auto beside_m = [&](const Vec2& point_m) -> Vec2 {
    return setting.other_foot.to_local(point_m).cwiseProduct(Vec2(1, setting.side_sign));
  };
  if (std::min(beside_m(from.position_m).y(), beside_m(to.position_m).y()) < least_width_m(0) - kCellM / 2) {
    double bow_m = 0;
    along_arc(from_phase, [&](double phase) {
      const Vec2 point_m = beside_m(swing_point_m(from, step, phase).head<2>());
      bow_m = std::max(bow_m, (least_width_m(point_m.x()) - point_m.y()) / swing_lift(phase));
    });
    step.bow_m = setting.other_foot.rotate({0, setting.side_sign * std::min(bow_m, kMaxBowM)});
  }

  double lift_m = kMinLiftM;
  along_arc(from_phase, [&](double phase) {
    const Vec3 point_m = swing_point_m(from, step, phase);
    const double passing_m = setting.floor.passing_height_m(point_m.head<2>(), setting.other_foot.forward());
    lift_m = std::max(lift_m, (passing_m - setting.ground_m - point_m.z() + kLiftMarginM) / swing_lift(phase));
  });
  step.lift_m = lift_m;
  step.duration_s += 0.5 * (std::min(lift_m, kMaxLiftM) - kMinLiftM) +
                     0.4 * std::clamp(std::abs(to.rise_m - from.rise_m) - 0.04, 0.0, 0.4) +
                     0.3 * std::max(0.0, (to.position_m - from.position_m).norm() - 0.48);
  return step;
}

}  // namespace hazardctl
