// Measures the estimator's drift from one frame to the next, by the floor's own pattern and edges.
#pragma once

#include <functional>

#include "mapping/camera_view.hpp"

namespace hazardctl {

class DriftTracker {
 public:
  using GroundHeight = std::function<double(const Vec2&)>;

  // How far `view` must move for its floor to lie where the last frame's did, within what noisy legs can explain.
  Vec2 measure(const CameraView& view, const Layer<float>& brightness, double leg_noise_m,
               const GroundHeight& ground_m);
  void accept(const Vec2& shift_m) { last_shift_m_ = shift_m; }  // Says that the view was so moved.

 private:
  // The floor just ahead, seen from above.
  struct Patch {
    Eigen::Vector2i first_cell = Eigen::Vector2i::Zero();
    Layer<float> brightness;  // Zero where it is not seen.
    Layer<float> seen;
  };

  static Patch look_down(const CameraView& view, const Layer<float>& brightness, const GroundHeight& ground_m);
  double mismatch(const Patch& patch, const Eigen::Vector2i& shift_cells) const;

  Patch last_;
  Vec2 last_shift_m_ = Vec2::Zero();  // What `last_` was moved by after it was sampled.
};

}  // namespace hazardctl
