#include "bindings/bindings.hpp"
#include "control/controller.hpp"

namespace hazardctl {

void bind_control(py::module_& module) {
  py::class_<FootstepSpec>(module, "FootstepSpec")
      .def(py::init())
      .def_readwrite("kp", &FootstepSpec::kp)
      .def_readwrite("kd", &FootstepSpec::kd)
      .def_readwrite("default_pose_rad", &FootstepSpec::default_pose_rad)
      .def_readwrite("action_scale_rad", &FootstepSpec::action_scale_rad);
  module.attr("POLICY_PERIOD_S") = kPolicyPeriodS;
  module.attr("ACTED_JOINTS") = kActedJoints;
  module.attr("ACTION_SIZE") = kActionSize;
  module.attr("OBSERVATION_SIZE") = kObservationSize;
  module.attr("CELL_M") = kCellM;
  module.def("observation_terms", &Walker::observation_terms);
  py::enum_<Surface>(module, "Surface").value("UNSEEN", kUnseen).value("SAFE", kSafe).value("HAZARD", kHazard);
  py::class_<FloorGrid>(module, "FloorGrid")
      .def(py::init<Layer<std::uint8_t>, Layer<float>, Layer<float>>(), py::arg("surface"), py::arg("ground_m"), py::arg("top_m"));
  py::class_<Route>(module, "Route")
      .def(py::init<Vec2, Vec2, double, double>(), py::arg("from_m"), py::arg("to_m"), py::arg("width_m"), py::arg("speed_mps"));
}

}  // namespace hazardctl
