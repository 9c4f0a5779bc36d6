// A robot that stands still whatever it is told, and floors to put under it.
#pragma once

#include "control/controller.hpp"
#include "gait/floor_snapshot.hpp"

namespace hazardctl::test {

// In its default pose, with `load_share` of its weight on each foot.
inline RobotState standing_state(double time_s, double load_share = 0.5) {
  RobotState state;
  state.time_s = time_s;
  state.accelerometer_mps2 = kGravityMps2 * Vec3::UnitZ();
  state.q_rad = FootstepSpec().default_pose_rad;
  for (const int side : {kLeft, kRight}) {
    const LegPose leg = leg_pose(side, leg_of(state.q_rad, side));
    leg_of(state.torque_nm, side) = leg.gravity_torque_nm(Vec3::UnitZ()) -
                                    leg.jacobian.row(2).transpose() * load_share * g1::total_mass_kg() * kGravityMps2;
  }
  return state;
}

class ConstantPolicy final : public Inference {
 public:
  bool run(const float* /*input*/, float* output) noexcept override {
    std::fill_n(output, kActionSize, value);
    return true;
  }
  int input_size() const override { return kObservationSize; }
  int output_size() const override { return kActionSize; }

  float value = 0;
};

inline Goal down_the_corridor() { return {Goal::Kind::kRoute, 0, Vec3::Zero(), {{0, 0}, {3.5, 0}, 2, 0.5}}; }

// Safe ground from -1 to 4 m along and 1.2 m to either side, until marked.
class Floor {
 public:
  Floor& mark(Surface surface, const Vec2& low_m, const Vec2& high_m, float height_m = 0) {
    for (int x = 0; x < kCellsX; ++x) {
      for (int y = 0; y < kCellsY; ++y) {
        if (!Eigen::AlignedBox2d(low_m, high_m).contains(pose_.to_parent(Vec2(x, y) * kCellM))) continue;
        grid_.surface(x, y) = surface;
        (surface == kHazard ? grid_.top_m : grid_.ground_m)(x, y) = height_m;
      }
    }
    return *this;
  }
  FloorSnapshot snapshot(const Goal& goal = down_the_corridor()) const { return {grid_, pose_, goal, 0}; }

 private:
  static constexpr int kCellsX = 200, kCellsY = 97;
  Pose2 pose_{{-1, -1.2}, 0};
  FloorGrid grid_{Layer<std::uint8_t>::Constant(kCellsX, kCellsY, kSafe), Layer<float>::Zero(kCellsX, kCellsY),
                  Layer<float>::Zero(kCellsX, kCellsY)};
};

}  // namespace hazardctl::test
