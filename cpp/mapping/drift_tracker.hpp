// Measures the estimator's drift from one frame to the next, by the floor's own pattern.
#pragma once

#include "mapping/camera_view.hpp"

namespace hazardctl {

class DriftTracker {
 public:
  // How far `view` must move for its floor to lie where the last frame's did. The answer stays within what noisy legs
  // can explain, so a robot with good encoders trusts them, whatever reflections on the floor suggest.
  Vec2 align(const CameraView& view, const Layer<float>& brightness, double leg_noise_m);

 private:
  // The floor just ahead, seen from above.
  struct Patch {
    Eigen::Vector2i first_cell = Eigen::Vector2i::Zero();
    Layer<float> brightness;  // Zero where it is not seen.
    Layer<float> seen;
  };

  static Patch look_down(const CameraView& view, const Layer<float>& brightness);
  double mismatch(const Patch& patch, const Eigen::Vector2i& shift_cells) const;

  Patch last_;
  Vec2 last_shift_m_ = Vec2::Zero();  // What `last_` was moved by after it was sampled.
};

}  // namespace hazardctl
