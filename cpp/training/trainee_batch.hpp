// Many trainees, stepped on several threads against the arrays of a batched simulator.
#pragma once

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
  TraineeBatch(const FootstepSpec& spec, FloorBank floors, std::vector<int> joints, const std::vector<double>& scales,
               std::vector<double> delays_s, double tick_s, std::uint64_t seed, int threads);

  void reset(SimulatorArrays sim);
  void act(const Eigen::Ref<const Rows<float>>& actions, SimulatorArrays sim);

  // Follows each step of the simulator. The last of a policy step scores it, and restarts the episodes that ended.
  void tick(SimulatorArrays sim, bool last);

  Rows<float> observations;
  Rows<float> privileged;
  Eigen::VectorXf rewards;
  Eigen::VectorXi endings;
  Eigen::VectorXf landing_misses_m;
  Eigen::VectorXi floor_indices;  // Of the floor on which each robot took its last step.
  Rows<double> block_centres_m;   // The blocks near the left foot, then those near the right.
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
  double tick_s_;
  int threads_;
  std::vector<Trainee> trainees_;
  std::vector<std::array<JointVector, 4>> sent_rad_;  // Newest first.
};

}  // namespace hazardctl
