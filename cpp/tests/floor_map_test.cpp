#include <doctest/doctest.h>

#include "tests/fixtures.hpp"

namespace hazardctl {
namespace {

Camera small_camera(double pitch_down_rad = 0.82) {
  Pose3 mount(Eigen::Translation3d(0.1, 0, 0) * Eigen::AngleAxisd(pitch_down_rad, Vec3::UnitY()));
  mount.linear() *= (Mat3() << 0, 0, 1, -1, 0, 0, 0, -1, 0).finished();
  return {112, 64, {59, 59}, {55.5, 31.5}, mount};
}

// Moving ahead at 1 m/s.
BodyPose pose_at(double time_s) {
  return {time_s, {time_s, 0, kPelvisHeightM}, Quat::Identity(), FootstepSpec().default_pose_rad};
}

// A floor with one disc on it, 0.1 m in radius: a stain where it has no height, else a thing that colour misses.
Percept photograph(const Camera& camera, const BodyPose& pose, const Vec2& disc_m, double height_m = 0) {
  const Pose3 lens = Eigen::Translation3d(pose.pelvis_m) * camera.in_link;
  const Layer<float> image(camera.height, camera.width);
  Percept percept{pose.time_s, image, image, image};
  for (int row = 0; row < camera.height; ++row) {
    for (int column = 0; column < camera.width; ++column) {
      const Vec3 ray = lens.linear() * with_z((Vec2(column, row) - camera.centre_px) / camera.focal_px.x(), 1);
      const auto depth_m = [&](double z_m) { return (z_m - lens.translation().z()) / ray.z(); };
      const bool on_disc = ((lens.translation() + ray * depth_m(height_m)).head<2>() - disc_m).norm() < 0.1;
      percept.depth_m(row, column) = static_cast<float>(depth_m(on_disc ? height_m : 0));
      percept.hazard(row, column) = on_disc && height_m == 0 ? 1 : 0;
      const Vec3 floor_m = lens.translation() + ray * depth_m(0);
      percept.brightness(row, column) = static_cast<float>(std::sin(23 * floor_m.x()) + std::sin(29 * floor_m.y()));
    }
  }
  return percept;
}

// Ground whose height depends on x alone, with upright sides.
template <class Height>
Percept photograph_profile(const BodyPose& pose, Height height_m) {
  const Camera camera = small_camera(0.82 + 0.05);
  const Pose3 lens = Eigen::Translation3d(pose.pelvis_m) * camera.in_link;
  const Layer<float> blank = Layer<float>::Zero(camera.height, camera.width);
  Percept percept{pose.time_s, blank, blank, blank};
  for (int row = 0; row < camera.height; ++row) {
    const Vec3 ray = lens.linear() * Vec3(0, (row - camera.centre_px.y()) / camera.focal_px.y(), 1);
    double depth_m = 0.2;
    for (Vec3 at_m = lens.translation(); at_m.z() > height_m(at_m.x()); depth_m += 0.001)
      at_m = lens.translation() + depth_m * ray;
    percept.depth_m.row(row) = static_cast<float>(depth_m);
  }
  return percept;
}

Surface surface_at(const FloorMap& map, const Vec2& point_m) {
  return static_cast<Surface>(map.window({point_m - Vec2(1, 1), 0}, 81, 81).surface(40, 40));
}

FloorMap map_with_history() {
  FloorMap map(small_camera());
  for (int i = 0; i <= 100; ++i) map.add_pose(pose_at(i * 0.01));
  return map;
}

}  // namespace

TEST_CASE("a late frame from a camera mounted 4 degrees off still puts a stain where it lies") {
  FloorMap map = map_with_history();
  REQUIRE(map.fuse(photograph(small_camera(0.82 + 0.07), pose_at(0.205), {1.2, 0.2})));
  for (const double side : {-1.0, 1.0}) {
    CHECK(map.at({1.2 + side * 0.05, 0.2}).hazard == 1);
    CHECK(map.at({1.2 + side * 0.15, 0.2}).hazard == 0);
  }
  CHECK(map.at({1.2, 0.2}).seen_s == 0.205);
  CHECK(std::abs(map.at({2, 0}).ground_m) < 0.01);
}

TEST_CASE("depth finds a box that colour misses, and the ground behind it stays unseen") {
  FloorMap map = map_with_history();
  REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.1), {0.9, 0}, 0.2)));
  CHECK(surface_at(map, {0.9, 0}) == kHazard);
  CHECK(map.at({0.9, 0}).top_m == doctest::Approx(0.2).epsilon(0.01));
  CHECK(surface_at(map, {1.17, 0}) == kUnseen);
}

TEST_CASE("stairs are ground at their own heights, seen by a camera that is mounted askew") {
  FloorMap map = map_with_history();
  const auto stairs_m = [](double x_m) { return 0.125 * std::max(0.0, std::floor((x_m - 0.5) / 0.3)); };
  for (const double time_s : {0.05, 0.15, 0.25}) REQUIRE(map.fuse(photograph_profile(pose_at(time_s), stairs_m)));
  for (const double x_m : {0.65, 0.95, 1.25}) {
    CHECK(surface_at(map, {x_m, 0}) == kSafe);
    CHECK(std::abs(map.at({x_m, 0}).ground_m - stairs_m(x_m)) < 0.012);
  }
}

TEST_CASE("a gap is a drop from edge to edge") {
  FloorMap map = map_with_history();
  const auto bridge_m = [](double x_m) { return x_m > 0.8 && x_m < 1.2 ? -2.0 : 0.0; };
  for (const double time_s : {0.05, 0.15, 0.25}) REQUIRE(map.fuse(photograph_profile(pose_at(time_s), bridge_m)));
  for (const double x_m : {0.85, 1.0, 1.15}) CHECK(surface_at(map, {x_m, 0}) == kDrop);
  for (const double x_m : {0.75, 1.25}) CHECK(surface_at(map, {x_m, 0}) == kSafe);
}

TEST_CASE("depth alone does not call new ground safe") {
  FloorMap map = map_with_history();
  Percept percept = photograph(small_camera(), pose_at(0.1), {1, 0});
  percept.hazard.resize(0, 0);
  REQUIRE(map.fuse(percept));
  CHECK(surface_at(map, {1, 0}) == kUnseen);
}

TEST_CASE("ground beyond the colour image is unseen until colour reaches it, but a box there is a hazard") {
  FloorMap map = map_with_history();
  Percept percept = photograph(small_camera(), pose_at(0.1), {1.0, 0.6}, 0.2);
  percept.hazard.leftCols(50) = percept.brightness.leftCols(50) = NAN;
  REQUIRE(map.fuse(percept));
  CHECK(surface_at(map, {1.2, -0.3}) == kSafe);
  CHECK(surface_at(map, {1.2, 0.3}) == kUnseen);
  CHECK(surface_at(map, {1.0, 0.6}) == kHazard);
  CHECK(surface_at(map, {0.5, 0.2}) == kSafe);  // In the arming disc.
  REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.11), {9, 9})));
  CHECK(surface_at(map, {1.2, 0.3}) == kSafe);
}

TEST_CASE("a hole in the depth is a hazard if colour says so, and is never safe") {
  for (const bool colour_finds_it : {true, false}) {
    for (const bool seen_before : {true, false}) {
      FloorMap map = map_with_history();
      if (seen_before) REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.05), {9, 9})));
      for (int frame = 0; frame < (seen_before ? 3 : 1); ++frame) {
        Percept percept = photograph(small_camera(), pose_at(0.1 + 0.01 * frame), {1.2, 0});
        percept.depth_m *= 1 - percept.hazard;
        if (!colour_finds_it) percept.hazard.setZero();
        REQUIRE(map.fuse(percept));
      }
      CHECK(surface_at(map, {1.2, 0}) == (colour_finds_it ? kHazard : kUnseen));
      CHECK(surface_at(map, {1.2, 0.2}) == kSafe);
    }
  }
}

TEST_CASE("the strip at the side of a stereo image takes nothing from ground that has been seen") {
  FloorMap map = map_with_history();
  for (int frame = 0; frame < 5; ++frame) {
    Percept percept = photograph(small_camera(), pose_at(0.1 + 0.01 * frame), {9, 9});
    if (frame > 0) percept.depth_m.leftCols(45).setZero();
    REQUIRE(map.fuse(percept));
  }
  CHECK(surface_at(map, {1.2, 0.5}) == kSafe);
}

TEST_CASE("a camera on the torso is placed by the waist's angles at capture time") {
  Camera head = small_camera();
  head.link = g1::kWaistYaw + 3;
  head.in_link.translation() = Vec3(0.06, 0.02, 0.43);
  const auto twisting = [](double time_s) {
    BodyPose pose = pose_at(time_s);
    pose.q_rad.segment<3>(g1::kWaistYaw) = time_s * Vec3(2, 0.3, 0.5);
    return pose;
  };
  FloorMap map(head);
  for (int i = 0; i <= 50; ++i) map.add_pose(twisting(i * 0.01));
  Camera seen_from = head;
  seen_from.in_link = link_poses(twisting(0.2).q_rad)[head.link] * head.in_link;
  REQUIRE(map.fuse(photograph(seen_from, twisting(0.2), {1.3, 0.4})));
  for (const double side : {-1.0, 1.0}) {
    CHECK(map.at({1.3, 0.4 + side * 0.05}).hazard == 1);
    CHECK(map.at({1.3, 0.4 + side * 0.15}).hazard == 0);
  }
  head.link = g1::kLinks;
  CHECK_THROWS_AS(FloorMap{head}, std::invalid_argument);
}

TEST_CASE("a camera that is turned on its mount is found out by walking") {
  Camera turned = small_camera();
  turned.in_link.linear() = yaw_rotation(0.07) * turned.in_link.linear();
  FloorMap map(small_camera());
  for (int frame = 0; frame < 70; ++frame) {
    BodyPose pose = pose_at(0.06 * frame);
    pose.leg_noise_m = 0.005;
    map.add_pose(pose);
    if (frame > 0) REQUIRE(map.fuse(photograph(turned, pose_at(0.06 * (frame - 1)), {-9, 0})));
  }
  CHECK(std::abs(map.mount_error_rad().z() - 0.07) < 0.025);
}

TEST_CASE("the map remembers what has left the view, and forgets what it sees is gone") {
  FloorMap map = map_with_history();
  REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.1), {0.9, 0})));
  FloorMap watching = map;
  REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.95), {9, 9})));
  CHECK(map.at({0.9, 0}).hazard == 1);
  for (int i = 1; i <= 5; ++i) REQUIRE(watching.fuse(photograph(small_camera(), pose_at(0.1 + 0.01 * i), {9, 9})));
  CHECK(watching.at({0.9, 0}).hazard < 0.15);
}

TEST_CASE("a wall stays tall as the robot walks past it, and a far one is taken to be") {
  double wall_m = 0.6;
  SUBCASE("near") {}
  SUBCASE("far") { wall_m = 1.1; }
  FloorMap map = map_with_history();
  for (int i = 1; i < 25; ++i) {
    const BodyPose pose = pose_at(i * 0.04);
    const Camera camera = small_camera();
    const Pose3 lens = Eigen::Translation3d(pose.pelvis_m) * camera.in_link;
    Percept percept = photograph(camera, pose, {9, 9});
    for (int row = 0; row < camera.height; ++row) {
      for (int column = 0; column < camera.width; ++column) {
        const Vec3 ray = lens.linear() * with_z((Vec2(column, row) - camera.centre_px) / camera.focal_px.x(), 1);
        float& depth_m = percept.depth_m(row, column);
        if (ray.y() > 0) depth_m = std::min(depth_m, static_cast<float>(wall_m / ray.y()));
      }
    }
    REQUIRE(map.fuse(percept));
  }
  const auto tall_cells = [&](bool wary) {
    return (map.window({{wall_m + 0.4, wall_m - 10 * kCellM}, 0}, 20, 21, wary).top_m > 0.35F).rowwise().any().count();
  };
  CHECK(tall_cells(true) >= 15);
  CHECK((tall_cells(false) >= 15) == (wall_m < 1));
}

TEST_CASE("the floor's pattern undoes the drift of noisy legs, and is not asked where the legs are good") {
  for (const double leg_noise_m : {0.02, 0.001}) {
    const Vec2 drift_m(0.03, -0.04);  // In each of two frames.
    FloorMap map(small_camera());
    for (int i = 0; i <= 40; ++i) {
      BodyPose believed = pose_at(i * 0.01);
      believed.pelvis_m.head<2>() += drift_m * (i - 10) / 10;
      believed.leg_noise_m = leg_noise_m;
      map.add_pose(believed);
    }
    REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.1), {0.5, 0})));
    for (const double time_s : {0.2, 0.3}) {
      Percept percept = photograph(small_camera(), pose_at(time_s), {0.5, 0});
      percept.depth_m.bottomRows(12).setZero();  // So that the stain is only remembered.
      REQUIRE(map.fuse(percept));
    }
    INFO("leg noise ", leg_noise_m);
    const Vec2 expected_m = Vec2(0.5, 0) + (leg_noise_m > 0.01 ? 2 : 0) * drift_m;
    for (const double side : {-1.0, 1.0}) {
      CHECK(map.at(expected_m + Vec2(0.02, side * 0.07)).hazard > 0.5);
      CHECK(map.at(expected_m + Vec2(0.02, side * 0.13)).hazard < 0.5);
    }
  }
}

TEST_CASE("only the arming disc is clear before the camera has looked") {
  const FloorGrid grid = FloorMap(small_camera()).window({}, 40, 1);
  CHECK(grid.surface(23, 0) == kSafe);
  CHECK(grid.surface(25, 0) == kUnseen);
}

TEST_CASE("a covered camera, a repeated frame and a frame with no pose do not count as a look") {
  FloorMap map = map_with_history();
  Percept percept = photograph(small_camera(), pose_at(0.5), {9, 9});
  CHECK(map.fuse(percept));
  CHECK_FALSE(map.fuse(percept));
  percept.capture_time_s = 5;
  CHECK_FALSE(map.fuse(percept));
  percept.capture_time_s = 0.6;
  percept.depth_m.setZero();
  CHECK_FALSE(map.fuse(percept));
  CHECK(map.newest_frame_s() == 0.5);
  percept.depth_m.resize(3, 3);
  CHECK_THROWS_AS(map.fuse(percept), std::invalid_argument);
}

TEST_CASE("the robot's own foot is no hazard") {
  BodyPose kicking = pose_at(0.1);
  leg_of(kicking.q_rad, kLeft) << -0.9, 0, 0, 0.5, 0.4, 0;
  const Vec3 sole_m = kicking.pelvis_m + leg_pose(kLeft, leg_of(kicking.q_rad, kLeft)).sole_m;
  const Percept percept = photograph(small_camera(), kicking, sole_m.head<2>(), sole_m.z());
  const auto surface_with = [&](BodyPose pose) {
    FloorMap map(small_camera());
    map.add_pose(pose);
    pose.time_s += 0.01;
    map.add_pose(pose);
    REQUIRE(map.fuse(percept));
    return surface_at(map, sole_m.head<2>());
  };
  CHECK(surface_with(kicking) != kHazard);
  CHECK(surface_with(pose_at(0.1)) == kHazard);
}

TEST_CASE("only what moves into the metre ahead is an intruder") {
  const auto intruder_s = [](const Vec2& place_m, bool was_there) {
    FloorMap map = map_with_history();
    REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.01), was_there ? place_m : Vec2(9, 9), 0.2)));
    REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.02), place_m, 0.2)));
    REQUIRE(map.at(place_m).top_m > 0.15);
    return map.intruder_s().value_or(-1);
  };
  CHECK(intruder_s({0.8, 0}, false) == 0.02);
  CHECK(intruder_s({0.8, 0}, true) == -1);
  CHECK(intruder_s({1.4, 0}, false) == -1);
  CHECK(intruder_s({1.0, 0.7}, false) == -1);
}

TEST_CASE("to a pilot, a table's top is no intruder, but something at the height of a shin is") {
  const auto stops = [](double height_m, bool piloted) {
    FloorMap map = map_with_history();
    REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.01), {9, 9}, height_m)));
    REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.02), {0.6, 0}, height_m)));
    Goal goal;
    goal.piloted = piloted;
    return FloorSnapshot::of(map, goal, false).intruder_s.has_value();
  };
  CHECK(stops(0.4, false));
  CHECK_FALSE(stops(0.4, true));
  CHECK(stops(0.2, true));
}

TEST_CASE("nor is a table's top, where it and the floor under it are seen by turns") {
  FloorMap map = map_with_history();
  int frame = 0;
  for (const double x_m : {0.6, 9.0, 9.0, 9.0, 0.6}) {
    REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.01 * ++frame), {x_m, 0}, 0.4)));
  }
  REQUIRE(map.intruder_s().has_value());
  CHECK_FALSE(map.standing_intruder_s().has_value());
}

TEST_CASE("an intruder is reported for as long as it is seen, and reaches the tick") {
  FloorMap map = map_with_history();
  int frame = 0;
  for (const double x_m : {9.0, 0.8, 0.8, 0.8, 9.0}) {
    REQUIRE(map.fuse(photograph(small_camera(), pose_at(0.01 * ++frame), {x_m, 0}, 0.2)));
  }
  CHECK(FloorSnapshot::of(map, {}, false).view({}).intruder_s.value_or(-1) == 0.04);
}

}  // namespace hazardctl
