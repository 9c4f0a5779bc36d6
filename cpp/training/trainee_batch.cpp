#include "training/trainee_batch.hpp"

#include <atomic>
#include <stdexcept>
#include <thread>

#include "policy/map_scan.hpp"

namespace hazardctl {
namespace {

void require_row_each(const Eigen::Ref<const Rows<float>>& actions, Eigen::Index robots, Eigen::Index size) {
  if (actions.rows() != robots || actions.cols() != size) {
    throw std::invalid_argument("give " + std::to_string(size) + " actions for each of " + std::to_string(robots) +
                                " robots");
  }
}

}  // namespace

TraineeBatch::TraineeBatch(const Pupil& pupil, FloorBank floors, std::vector<int> joints,
                           const std::vector<double>& scales, std::vector<double> delays_s, double tick_s,
                           std::uint64_t seed, int threads)
    : floors_(std::move(floors)),
      joints_(std::move(joints)),
      delays_s_(std::move(delays_s)),
      action_size_(pupil.velocity ? Eigen::Index(pupil.velocity->outputs.size()) : kActionSize),
      tick_s_(tick_s),
      threads_(threads),
      sent_rad_(scales.size()) {
  Random random(seed);
  trainees_.reserve(scales.size());
  for (const double scale : scales) trainees_.emplace_back(pupil, scale, random.bits());
  const auto count = static_cast<Eigen::Index>(scales.size());
  observations.setZero(count, pupil.velocity ? Eigen::Index(pupil.velocity->inputs.size()) : kObservationSize);
  expert_observations.setZero(count, kObservationSize);
  commands.setZero(count, 3);
  feet.setZero(count, Eigen::Index{2} * FootReport::RowsAtCompileTime);
  next_floor_indices.setZero(count);
  privileged.setZero(count, kPrivilegedSize);
  rewards.setZero(count);
  endings.setZero(count);
  landing_misses_m.setZero(count);
  floor_indices.setZero(count);
  block_centres_m.setZero(count, Eigen::Index{6} * kBlocksPerFoot);
  block_half_sizes_m = block_centres_m;
}

template <class Work>
void TraineeBatch::in_parallel(Work work) {
  constexpr int kChunk = 16;
  const int count = static_cast<int>(trainees_.size());
  std::atomic<int> next{0};
  const auto drain = [&] {
    for (int first = next.fetch_add(kChunk); first < count; first = next.fetch_add(kChunk)) {
      for (int robot = first; robot < std::min(first + kChunk, count); ++robot) work(robot);
    }
  };
  std::vector<std::thread> helpers;
  for (int i = 1; i < threads_; ++i) helpers.emplace_back(drain);
  drain();
  for (std::thread& helper : helpers) helper.join();
}

void TraineeBatch::reset(SimulatorArrays sim) {
  in_parallel([&](int robot) {
    restart(robot, sim);
    publish(robot);
  });
}

void TraineeBatch::act(const Eigen::Ref<const Rows<float>>& actions, SimulatorArrays sim) {
  require_row_each(actions, observations.rows(), action_size_);
  in_parallel([&](int robot) {
    trainees_[robot].act(actions.row(robot).data());
    send_command(robot, sim);
  });
}

Rows<double> TraineeBatch::expert_targets_rad(const Eigen::Ref<const Rows<float>>& actions) {
  require_row_each(actions, observations.rows(), kActionSize);
  Rows<double> targets_rad(actions.rows(), g1::kJoints);
  in_parallel(
      [&](int robot) { targets_rad.row(robot) = trainees_[robot].expert().act(actions.row(robot).transpose()); });
  return targets_rad;
}

Rows<float> TraineeBatch::scan_maps() {
  Rows<float> scans(observations.rows(), MapScan::RowsAtCompileTime);
  in_parallel([&](int robot) {
    const TrueState& truth = trainees_[robot].truth();
    scans.row(robot) =
        hazardctl::scan_maps(trainees_[robot].floor().true_grid, truth.pelvis_m, truth.orientation, truth.q_rad);
  });
  return scans;
}

void TraineeBatch::tick(SimulatorArrays sim, bool last) {
  in_parallel([&](int robot) {
    Trainee& trainee = trainees_[robot];
    TrueState& truth = trainee.truth();
    const auto count = static_cast<Eigen::Index>(joints_.size());
    truth.set_base(sim.qpos.row(robot).data(), sim.qvel.row(robot).data());
    for (Eigen::Index i = 0; i < count; ++i) {
      truth.q_rad[joints_[i]] = sim.qpos(robot, 7 + i);
      truth.dq_radps[joints_[i]] = sim.qvel(robot, 6 + i);
      truth.torque_nm[joints_[i]] = sim.torque_nm(robot, i);
    }
    trainee.tick(tick_s_);
    if (!last) return send_command(robot, sim);

    const StepResult result = trainee.score();
    rewards[robot] = result.ending >= Ending::kFall ? kFailureReward : static_cast<float>(result.reward);
    floor_indices[robot] = trainee.floor_index();
    endings[robot] = static_cast<int>(result.ending);
    landing_misses_m[robot] = static_cast<float>(result.landing_miss_m);
    if (result.ending != Ending::kNone) restart(robot, sim);
    publish(robot);
  });
}

void TraineeBatch::restart(int robot, SimulatorArrays& sim) {
  Trainee& trainee = trainees_[robot];
  trainee.reset(floors_);
  const TrueState& truth = trainee.truth();
  sim.qpos.row(robot).head<7>() << truth.pelvis_m.transpose(), truth.orientation.w(),
      truth.orientation.vec().transpose();
  for (std::size_t i = 0; i < joints_.size(); ++i) sim.qpos(robot, 7 + Eigen::Index(i)) = truth.q_rad[joints_[i]];
  sim.qvel.row(robot).setZero();
  sent_rad_[robot].fill(truth.q_rad);
}

// A delay that is no whole number of ticks blends the two commands that the motors see during the tick.
void TraineeBatch::send_command(int robot, SimulatorArrays& sim) {
  auto& sent_rad = sent_rad_[robot];
  std::rotate(sent_rad.rbegin(), sent_rad.rbegin() + 1, sent_rad.rend());
  sent_rad[0] = trainees_[robot].controller().command().q_rad;
  const double ticks = std::min(delays_s_[robot] / tick_s_, static_cast<double>(sent_rad.size()) - 1.001);
  const auto whole = static_cast<std::size_t>(ticks);
  const JointVector applied_rad =
      sent_rad[whole] + (ticks - std::floor(ticks)) * (sent_rad[whole + 1] - sent_rad[whole]);
  for (std::size_t i = 0; i < joints_.size(); ++i) sim.target_rad(robot, Eigen::Index(i)) = applied_rad[joints_[i]];
}

void TraineeBatch::publish(int robot) {
  Trainee& trainee = trainees_[robot];
  if (const auto& walker = trainee.controller().balancer().velocity_walker()) {
    std::copy_n(walker->observation().data(), observations.cols(), observations.row(robot).data());
    expert_observations.row(robot) = trainee.expert().observation();
    commands.row(robot) = walker->command();
  } else {
    observations.row(robot) = trainee.controller().walker().observation();
    trainee.write_privileged(privileged.row(robot).data());
  }
  next_floor_indices[robot] = trainee.floor_index();
  const FloorGrid& grid = trainee.floor().true_grid;
  feet.row(robot) << report_foot(trainee.foot(kLeft), grid).transpose(),
      report_foot(trainee.foot(kRight), grid).transpose();
  Eigen::Index column = 0;
  for (const int side : {kLeft, kRight}) {
    for (const Block& block : trainee.foot(side).near_blocks) {
      block_centres_m.row(robot).segment<3>(column) = block.center();
      block_half_sizes_m.row(robot).segment<3>(column) = block.sizes() / 2;
      column += 3;
    }
  }
}

}  // namespace hazardctl
