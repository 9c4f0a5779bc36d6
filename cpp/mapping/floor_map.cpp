#include "mapping/floor_map.hpp"

#include <limits>

#include "mapping/keep_out.hpp"

namespace hazardctl {
namespace {

constexpr unsigned kSideCells = 512;
constexpr double kMaxRangeM = 2.5;
constexpr int kRangeCells = static_cast<int>(kMaxRangeM / kCellM);
constexpr double kMaxObstacleM = 1.4;  // The robot's height.
// Of earlier views, at each new one, so that a hazard that has gone is soon forgotten.
constexpr float kKeptWeight = 0.8F, kKeptColourWeight = 0.75F;
constexpr float kSameGroundM = 0.035F;
constexpr double kTrustedLegNoiseM = 0.002;  // Such legs beat the floor's pattern, which may be a reflection.
constexpr float kStandsUpM = 0.12F, kAirAboveM = 0.06F;
constexpr int kHeightStride = 13;
constexpr float kIntruderM = 0.15F;
constexpr int kIntruderCells = 5, kIntruderSlackCells = 4;  // The slack is for a known edge that the map has misplaced.
constexpr float kFurnitureAfterFrames = 60;
constexpr std::uint8_t kHolesToDoubt = 3;                      // Glare and a matcher's misses come and go sooner.
constexpr double kWatchedAheadM = 1.15, kWatchedAsideM = 0.5;  // From the pelvis: a metre beyond the toes.

std::size_t slot(int x, int y) {
  return static_cast<unsigned>(x) % kSideCells * kSideCells + static_cast<unsigned>(y) % kSideCells;
}

int nearest_cell(double position_m) { return static_cast<int>(std::floor(position_m / kCellM + 0.5)); }

// Like heights are averaged and unlike ones outvote each other, so that an edge stays sharp.
void vote(FloorMap::Cell& cell, float ground_m, float weight) {
  cell.votes *= kKeptWeight;
  if (std::abs(ground_m - cell.ground_m) < kSameGroundM) {
    cell.votes += weight;
    cell.ground_m += weight / cell.votes * (ground_m - cell.ground_m);
    return;
  }
  if (weight > cell.votes) cell.ground_m = ground_m;
  cell.votes = std::max(std::abs(cell.votes - weight), 1e-4F);
}

void judge(FloorMap::Cell& cell, float hazard, float weight) {
  cell.hazard_weight = kKeptColourWeight * cell.hazard_weight + weight;
  cell.hazard += weight / cell.hazard_weight * (std::clamp(hazard, 0.0F, 1.0F) - cell.hazard);
  cell.unjudged = false;
}

}  // namespace

FloorMap::FloorMap(const Camera& camera)
    : view_(camera),
      cells_(std::size_t{kSideCells} * kSideCells),
      newest_frame_s_(std::numeric_limits<double>::lowest()) {
  const int radius = nearest_cell(kArmingDiscM);
  for (int x = -radius; x <= radius; ++x) {
    for (int y = -radius; y <= radius; ++y) {
      if (x * x + y * y <= radius * radius) vote(claim(x, y), 0, 1e-4F);
    }
  }
}

bool FloorMap::fuse(const Percept& percept, bool among_walls) {
  std::optional<BodyPose> pose = history_.at(percept.capture_time_s);
  if (!pose || percept.capture_time_s <= newest_frame_s_) return false;
  pose->pelvis_m += odom_in_map_m_;
  if (!view_.place(percept, *pose)) return false;
  newest_frame_s_ = percept.capture_time_s;
  align(percept, *pose);

  const Vec3 camera_m = view_.camera_in_odom().translation();
  const int first_x = nearest_cell(camera_m.x()) - kRangeCells;
  const int first_y = nearest_cell(camera_m.y()) - kRangeCells;
  const Layer<float> highest_m = highest_points_m(first_x, first_y);
  find_intruders(first_x, first_y, highest_m, *pose);
  const Layer<float> highest_nearby_m = dilated(highest_m, 1);
  const Vec2 ahead = view_.camera_in_odom().linear().col(2).head<2>().normalized();
  for (int x = 0; x < highest_m.rows(); ++x) {
    for (int y = 0; y < highest_m.cols(); ++y) {
      const Vec2 offset_m = Vec2(x - kRangeCells, y - kRangeCells) * kCellM;
      if (offset_m.dot(ahead) < 0 || offset_m.squaredNorm() > square(kMaxRangeM - 0.1)) continue;
      look_at(first_x + x, first_y + y, highest_m(x, y), highest_nearby_m(x, y), percept, among_walls);
    }
  }
  return true;
}

// Moves the view on to the map: up or down by the ground that both know, and sideways by its pattern.
void FloorMap::align(const Percept& percept, const BodyPose& pose) {
  std::vector<double> errors_m;
  for (Eigen::Index pixel = 0; pixel < view_.pixels(); pixel += kHeightStride) {
    const Vec3 point_m = view_.point_m(pixel);
    if (!view_.usable(pixel) || (point_m - pose.pelvis_m).head<2>().norm() > 1.3 || !view_.is_level(pixel)) continue;
    const double error_m = find(point_m.head<2>()).ground_m - point_m.z();
    if (std::abs(error_m) < 0.1) errors_m.push_back(error_m);
  }
  Vec3 shift_m = Vec3::Zero();
  if (errors_m.size() >= 20) {
    const auto middle = errors_m.begin() + static_cast<std::ptrdiff_t>(errors_m.size() / 2);
    std::nth_element(errors_m.begin(), middle, errors_m.end());
    shift_m.z() = *middle;
  }
  view_.move(shift_m);
  odom_in_map_m_ += shift_m;
  walkway_m_ = pose.ground_m + odom_in_map_m_.z();

  const auto ground_m = [&](const Vec2& point_m) {
    const float known_m = find(point_m).ground_m;
    return known_m == kNoHeight ? walkway_m_ : known_m;
  };
  const Vec2 drift_m = tracker_.measure(view_, percept.brightness, std::max(1.5 * pose.leg_noise_m, 0.004), ground_m);
  view_.learn_heading(pose.pelvis_m.head<2>() - last_pelvis_m_, drift_m);
  last_pelvis_m_ = pose.pelvis_m.head<2>();
  if (pose.leg_noise_m < kTrustedLegNoiseM) return;
  tracker_.accept(drift_m);
  view_.move(with_z(drift_m, 0));
  odom_in_map_m_.head<2>() += drift_m;
  last_pelvis_m_ += drift_m;
}

Layer<float> FloorMap::highest_points_m(int first_x, int first_y) const {
  Layer<float> highest_m = Layer<float>::Constant(2 * kRangeCells + 1, 2 * kRangeCells + 1, kNoHeight);
  for (Eigen::Index pixel = 0; pixel < view_.pixels(); ++pixel) {
    const Vec3 point_m = view_.point_m(pixel);
    if (!view_.usable(pixel) || std::abs(point_m.z() - walkway_m_) > kMaxObstacleM) continue;
    if ((point_m - view_.camera_in_odom().translation()).squaredNorm() > square(kMaxRangeM - kCellM)) continue;
    float& cell_m = highest_m(nearest_cell(point_m.x()) - first_x, nearest_cell(point_m.y()) - first_y);
    cell_m = std::max(cell_m, static_cast<float>(point_m.z()));
  }
  return highest_m;
}

// An intruder stands well above everything that was seen there, or near there, before.
void FloorMap::find_intruders(int first_x, int first_y, const Layer<float>& highest_m, const BodyPose& pose) {
  const Pose2 body(pose.pelvis_m.head<2>(), yaw_rad_of(pose.orientation.toRotationMatrix()));
  const auto is_new = [&](int x, int y, float height_m) {
    const auto calm_m = [&](int dx, int dy) { return find(x + dx, y + dy).calm_top_m; };
    if (calm_m(0, 0) == kNoHeight || height_m < std::max<double>(calm_m(0, 0), walkway_m_) + kIntruderM) return false;
    for (int dx = -kIntruderSlackCells; dx <= kIntruderSlackCells; ++dx) {
      for (int dy = -kIntruderSlackCells; dy <= kIntruderSlackCells; ++dy) {
        if (calm_m(dx, dy) == kNoHeight || height_m < calm_m(dx, dy) + kIntruderM) return false;
      }
    }
    return true;
  };
  int ahead = 0;
  for (int x = first_x; x < first_x + highest_m.rows(); ++x) {
    for (int y = first_y; y < first_y + highest_m.cols(); ++y) {
      const float height_m = highest_m(x - first_x, y - first_y);
      if (height_m == kNoHeight) continue;
      const bool intruded = is_new(x, y, height_m);
      if (!intruded && find(x, y).intruded_frames == 0) continue;
      Cell& cell = claim(x, y);
      cell.intruded_frames = intruded && cell.intruded_frames < kFurnitureAfterFrames ? cell.intruded_frames + 1 : 0;
      const Vec2 in_body_m = body.to_local(Vec2(x, y) * kCellM);
      if (intruded && in_body_m.x() < kWatchedAheadM && std::abs(in_body_m.y()) < kWatchedAsideM) ++ahead;
    }
  }
  if (ahead < kIntruderCells) return;
  intruder_s_ = newest_frame_s_;
  // A low table's top is new too, as it comes into view over floor that was seen under it. But it has no shins.
  for (Eigen::Index pixel = 0; pixel < view_.pixels(); ++pixel) {
    if (!view_.usable(pixel)) continue;
    const Vec3 point_m = view_.point_m(pixel);
    const Cell cell = find(point_m.head<2>());
    // Where the top and the floor under it are seen by turns, the calm height lies between them, and is no surface.
    const bool on_ground = std::abs(cell.calm_top_m - cell.ground_m) < kSameGroundM;
    const double rise_m = point_m.z() - std::max<double>(on_ground ? cell.ground_m : kNoHeight, walkway_m_);
    if (cell.intruded_frames > 0 && rise_m > kIntruderM / 2 && rise_m < 2 * kIntruderM) {
      standing_intruder_s_ = newest_frame_s_;
    }
  }
}

// Ground is looked up from the cell's side: that leaves no gaps, and depth noise cannot move a stain or an edge.
void FloorMap::look_at(int x, int y, float highest_m, float highest_nearby_m, const Percept& percept,
                       bool among_walls) {
  const Vec2 place_m = Vec2(x, y) * kCellM;
  const bool has_colour = percept.hazard.size() > 0;
  if (!has_colour && find(x, y).hazard_weight == 0) return;  // Depth alone must not call new ground safe.
  const float known_m = find(x, y).ground_m;
  const float likely_m = std::max(highest_nearby_m, known_m);
  const double start_m = likely_m == kNoHeight ? walkway_m_ : likely_m;
  const Sighting sighting = view_.find_ground(place_m, start_m);
  // Known ground that is only hidden now has not become a drop.
  // Nor has the foot of a wall, just because there is air beside its top.
  const bool is_drop =
      sighting.passed_through && !sighting.ground_m &&
      (known_m == kNoHeight || view_.sees_through(with_z(place_m, known_m))) &&
      (!among_walls || start_m < walkway_m_ + kStandsUpM || view_.sees_through(with_z(place_m, walkway_m_)));
  if (!sighting.ground_m && !is_drop) look_into_hole(x, y, percept);
  if (!sighting.ground_m && !is_drop && highest_m == kNoHeight) return;

  const float weight = weight_of_view(with_z(place_m, start_m));
  Cell& cell = claim(x, y);
  cell.seen_s = percept.capture_time_s;
  const auto ground_m = static_cast<float>(sighting.ground_m.value_or(kNoHeight));
  if (sighting.ground_m || is_drop) {
    if (has_colour) {
      const auto pixel =
          sighting.pixel ? sighting.pixel : view_.pixel_towards(with_z(place_m, sighting.ground_m.value_or(start_m)));
      if (pixel && !std::isfinite(percept.hazard(*pixel))) {
        if (cell.votes == 0 && cell.hazard_weight == 0) cell.unjudged = true;
      } else if (sighting.pixel || is_drop) {
        judge(cell, sighting.pixel ? percept.hazard(*sighting.pixel) : 0, weight);
      } else {
        cell.unjudged = false;  // In the shadow of a bump, which colour has judged.
      }
    }
    vote(cell, ground_m, weight);
    cell.holes = 0;
  }
  const float top_m = std::max(highest_m, ground_m);
  // As a wall leaves the view, only its foot is seen. That does not make it any lower.
  const float base_m = std::max(known_m, static_cast<float>(walkway_m_));
  const bool cut_off = cell.top_m > base_m + kTallM && !view_.pixel_towards(with_z(place_m, cell.top_m));
  if (top_m != kNoHeight && view_.pixel_towards(with_z(place_m, std::max(top_m, cell.top_m) + kAirAboveM))) {
    cell.open_top = false;
    cell.capped_m = std::max(top_m, cell.top_m);
  } else if (top_m > std::max<double>(cell.capped_m + kAirAboveM, walkway_m_ + kStandsUpM)) {
    cell.open_top = true;
  }
  const float cut_off_rate =
      std::max(top_m, among_walls ? highest_nearby_m : kNoHeight) > base_m + 0.04F ? 0.0F : 0.05F;
  const float rate = cut_off ? cut_off_rate : 0.3F;
  cell.top_m = top_m == kNoHeight ? top_m : std::max(top_m, cell.top_m + rate * (top_m - cell.top_m));
  // Ground that is hidden behind an intruder keeps the height that it had.
  if (cell.intruded_frames == 0 && top_m != kNoHeight) {
    cell.calm_top_m = std::max(top_m, cell.calm_top_m + 0.3F * (top_m - cell.calm_top_m));
  }
}

// Puddles and black glass give no depth. Colour's verdict on them is laid where the floor is thought to be.
void FloorMap::look_into_hole(int x, int y, const Percept& percept) {
  const float known_m = find(x, y).ground_m;
  const Vec3 floor_m = with_z(Vec2(x, y) * kCellM, known_m == kNoHeight ? walkway_m_ : known_m);
  const std::optional<Eigen::Index> hole = view_.hole_towards(floor_m);
  if (!hole) return;
  Cell& cell = claim(x, y);
  if (cell.holes < kHolesToDoubt && view_.is_enclosed(*hole)) ++cell.holes;
  if (percept.hazard.size() > 0 && std::isfinite(percept.hazard(*hole))) {
    judge(cell, percept.hazard(*hole), weight_of_view(floor_m));
  }
}

// Near views are sharper, and suffer least from a wrong heading.
float FloorMap::weight_of_view(const Vec3& point_m) const {
  return static_cast<float>(1 / square((point_m - view_.camera_in_odom().translation()).squaredNorm()));
}

FloorMap::Cell FloorMap::find(int x, int y) const {
  const Cell& cell = cells_[slot(x, y)];
  return cell.x == x && cell.y == y ? cell : Cell{x, y};
}

FloorMap::Cell FloorMap::find(const Vec2& in_map_m) const {
  return find(nearest_cell(in_map_m.x()), nearest_cell(in_map_m.y()));
}

FloorMap::Cell& FloorMap::claim(int x, int y) { return cells_[slot(x, y)] = find(x, y); }

FloorMap::Cell FloorMap::at(const Vec2& point_m) const { return find(point_m + odom_in_map_m_.head<2>()); }

FloorGrid FloorMap::window(const Pose2& grid_in_odom, int cells_x, int cells_y, bool wary) const {
  const Layer<float> blank(cells_x, cells_y);
  FloorEvidence evidence{blank, blank, blank, blank, Layer<bool>(cells_x, cells_y), static_cast<float>(walkway_m_)};
  for (int x = 0; x < cells_x; ++x) {
    for (int y = 0; y < cells_y; ++y) {
      const Cell cell = at(grid_in_odom.to_parent(Vec2(x, y) * kCellM));
      evidence.votes(x, y) = cell.votes;
      evidence.ground_m(x, y) = cell.ground_m;
      evidence.top_m(x, y) = wary && cell.open_top ? std::max(cell.top_m, evidence.walkway_m + 2 * kTallM) : cell.top_m;
      evidence.hazard(x, y) = cell.hazard;
      evidence.unproven(x, y) = cell.unjudged || cell.holes >= (cell.votes > 0 ? kHolesToDoubt : 1);
    }
  }
  return classify(evidence);
}

}  // namespace hazardctl
