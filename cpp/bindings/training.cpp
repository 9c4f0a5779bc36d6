#include "bindings/bindings.hpp"
#include "training/trainee_batch.hpp"

namespace hazardctl {

void bind_training(py::module_& module) {
  module.attr("PRIVILEGED_SIZE") = kPrivilegedSize;
  py::enum_<Ending>(module, "Ending")
      .value("NONE", Ending::kNone)
      .value("TIME_UP", Ending::kTimeUp)
      .value("ARRIVED", Ending::kArrived)
      .value("FALL", Ending::kFall)
      .value("HAZARD", Ending::kHazard)
      .value("OUT_OF_CORRIDOR", Ending::kOutOfCorridor);
  py::class_<TrainingFloor, std::shared_ptr<TrainingFloor>>(module, "TrainingFloor")
      .def(py::init<const FloorGrid&, const FloorGrid&, const Route&>(), py::arg("truth"), py::arg("mapped"),
           py::arg("route"));

  using Torques = decltype(SimulatorArrays::torque_nm);
  py::class_<TraineeBatch>(module, "TraineeBatch")
      .def(py::init([](const FootstepSpec& spec, const std::vector<std::shared_ptr<TrainingFloor>>& floors,
                       const std::vector<int>& joints, const std::vector<double>& scales,
                       const std::vector<double>& delays_s, double tick_s, std::uint64_t seed, int threads) {
        return TraineeBatch(spec, {floors.begin(), floors.end()}, joints, scales, delays_s, tick_s, seed, threads);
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
      .def_readonly("observations", &TraineeBatch::observations)
      .def_readonly("privileged", &TraineeBatch::privileged)
      .def_readonly("rewards", &TraineeBatch::rewards)
      .def_readonly("endings", &TraineeBatch::endings)
      .def_readonly("landing_misses_m", &TraineeBatch::landing_misses_m)
      .def_readonly("ground_m", &TraineeBatch::ground_m);
}

}  // namespace hazardctl
