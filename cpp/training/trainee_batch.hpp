// Many trainees, stepped on several threads against the arrays of a batched simulator.
#pragma once

#include "training/foot_report.hpp"
#include "training/trainee.hpp"

namespace hazardctl {

template <class T>
using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using RowsRef = Eigen::Ref<Rows<double>, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

// One row a robot. The simulated model may have only some of the joints.
struct SimulatorArrays {
  RowsRef qpos;
  RowsRef qvel;
  RowsRef target_rad;
  Eigen::Ref<const Rows<double>, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>> torque_nm;
};

class TraineeBatch {
 public:
  TraineeBatch(const Pupil& pupil, FloorBank floors, std::vector<int> joints, const std::vector<double>& scales,
               std::vector<double> delays_s, double tick_s, std::uint64_t seed, int threads);

  void reset(SimulatorArrays sim);
  void act(const Eigen::Ref<const Rows<float>>& actions, SimulatorArrays sim);

  // Follows each step of the simulator. The last of a policy step scores it, and restarts the episodes that ended.
  void tick(SimulatorArrays sim, bool last);

  // The joint targets of each robot's expert, given its network's answers to `expert_observations`. Call once a step.
  Rows<double> expert_targets_rad(const Eigen::Ref<const Rows<float>>& actions);
  Rows<float> scan_maps();

  Rows<float> observations;
  Rows<float> expert_observations;
  Rows<float> privileged;  // For the footstep policy.
  Rows<double> commands;   // For a velocity policy.
  Rows<double> feet;       // The left foot's report, then the right's.
  Eigen::VectorXf rewards;
  Eigen::VectorXi endings;
  Eigen::VectorXf landing_misses_m;
  Eigen::VectorXi floor_indices;  // Of the floor on which each robot took its last step.
  Eigen::VectorXi next_floor_indices;
  Rows<double> block_centres_m;  // The blocks near the left foot, then those near the right.
  Rows<double> block_half_sizes_m;

 private:
  template <class Work>
  void in_parallel(Work work);
  void restart(int robot, SimulatorArrays& sim);
  void send_command(int robot, SimulatorArrays& sim);
  void publish(int robot);

  FloorBank floors_;
  std::vector<int> joints_;
  std::vector<double> delays_s_;
  Eigen::Index action_size_;
  double tick_s_;
  int threads_;
  std::vector<Trainee> trainees_;
  std::vector<std::array<JointVector, 4>> sent_rad_;  // Newest first.
};

}  // namespace hazardctl
