#include "bindings/bindings.hpp"
#include "training/trainee_batch.hpp"

namespace hazardctl {

void bind_training(py::module_& module) {
  module.attr("PRIVILEGED_SIZE") = kPrivilegedSize;
  module.attr("BLOCKS_PER_FOOT") = kBlocksPerFoot;
  module.attr("FOOT_REPORT_COLUMNS") = kFootReportColumns;
  py::enum_<Ending>(module, "Ending")
      .value("NONE", Ending::kNone)
      .value("TIME_UP", Ending::kTimeUp)
      .value("ARRIVED", Ending::kArrived)
      .value("FALL", Ending::kFall)
      .value("HAZARD", Ending::kHazard)
      .value("OUT_OF_CORRIDOR", Ending::kOutOfCorridor);
  py::class_<TrainingFloor, std::shared_ptr<TrainingFloor>>(module, "TrainingFloor")
      .def(py::init([](const FloorGrid& truth, const FloorGrid& mapped,
                       const std::vector<std::pair<Vec3, Vec3>>& corners_m, const Route& route, bool roamable) {
        std::vector<Block> blocks;
        blocks.reserve(corners_m.size());
        for (const auto& [least_m, most_m] : corners_m) blocks.emplace_back(least_m, most_m);
        return std::make_shared<TrainingFloor>(truth, mapped, std::move(blocks), route, roamable);
      }));

  using Torques = decltype(SimulatorArrays::torque_nm);
  py::class_<TraineeBatch>(module, "TraineeBatch")
      .def(py::init([](const FootstepSpec& spec, const std::optional<VelocitySpec>& velocity, bool has_expert,
                       const std::vector<std::shared_ptr<TrainingFloor>>& floors, const std::vector<int>& joints,
                       const std::vector<double>& scales, const std::vector<double>& delays_s, double tick_s,
                       std::uint64_t seed, int threads) {
        return TraineeBatch({spec, velocity, has_expert}, {floors.begin(), floors.end()}, joints, scales, delays_s,
                            tick_s, seed, threads);
      }))
      .def(
          "reset",
          [](TraineeBatch& batch, const RowsRef& qpos, const RowsRef& qvel, const RowsRef& target_rad,
             const Torques& torque_nm) { batch.reset({qpos, qvel, target_rad, torque_nm}); },
          Released())
      .def(
          "act",
          [](TraineeBatch& batch, const Eigen::Ref<const Rows<float>>& actions, const RowsRef& qpos,
             const RowsRef& qvel, const RowsRef& target_rad,
             const Torques& torque_nm) { batch.act(actions, {qpos, qvel, target_rad, torque_nm}); },
          Released())
      .def(
          "tick",
          [](TraineeBatch& batch, bool last, const RowsRef& qpos, const RowsRef& qvel, const RowsRef& target_rad,
             const Torques& torque_nm) { batch.tick({qpos, qvel, target_rad, torque_nm}, last); },
          Released())
      .def("expert_targets_rad", &TraineeBatch::expert_targets_rad, Released())
      .def("scan_maps", &TraineeBatch::scan_maps, Released())
      .def_readonly("expert_observations", &TraineeBatch::expert_observations)
      .def_readonly("commands", &TraineeBatch::commands)
      .def_readonly("feet", &TraineeBatch::feet)
      .def_readonly("next_floor_indices", &TraineeBatch::next_floor_indices)
      .def_readonly("observations", &TraineeBatch::observations)
      .def_readonly("privileged", &TraineeBatch::privileged)
      .def_readonly("rewards", &TraineeBatch::rewards)
      .def_readonly("endings", &TraineeBatch::endings)
      .def_readonly("landing_misses_m", &TraineeBatch::landing_misses_m)
      .def_readonly("floor_indices", &TraineeBatch::floor_indices)
      .def_readonly("block_centres_m", &TraineeBatch::block_centres_m)
      .def_readonly("block_half_sizes_m", &TraineeBatch::block_half_sizes_m);
}

}  // namespace hazardctl
