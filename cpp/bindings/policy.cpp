#include "bindings/bindings.hpp"
#include "control/balancer.hpp"
#include "policy/map_scan.hpp"
#include "policy/onnx_inference.hpp"
#include "policy/threaded_inference.hpp"
#ifdef HAZARDCTL_TENSORRT
#include "policy/tensorrt/tensorrt.hpp"
#endif

namespace hazardctl {
namespace {

constexpr int kInferencePriority = 75;  // Below the loop's, which must not wait for it.

void bind_velocity(py::module_& module) {
  using Spec = VelocitySpec;
  module.attr("SIGNALS") = std::map<std::string, int>{{"gyro", Signals::kGyro},
                                                      {"gravity", Signals::kGravity},
                                                      {"linear_velocity", Signals::kLinearVelocity},
                                                      {"command", Signals::kCommand},
                                                      {"phase_sin", Signals::kPhaseSin},
                                                      {"phase_cos", Signals::kPhaseCos},
                                                      {"joint_offset", Signals::kJointOffset},
                                                      {"joint_speed", Signals::kJointSpeed},
                                                      {"last_action", Signals::kLastAction}};
  py::class_<Spec::Input>(module, "VelocityInput")
      .def(py::init<int, int, double, double, double>(), py::arg("signal"), py::arg("age"), py::arg("scale"),
           py::arg("lowest"), py::arg("highest"));
  py::class_<Spec::Output>(module, "VelocityOutput")
      .def(py::init<int, double, double, double, double>(), py::arg("joint"), py::arg("scale_rad"),
           py::arg("offset_rad"), py::arg("lowest_rad"), py::arg("highest_rad"));
  py::enum_<Spec::RestingPhase>(module, "RestingPhase")
      .value("RUNS", Spec::RestingPhase::kRuns)
      .value("HIDDEN", Spec::RestingPhase::kHidden)
      .value("PARKED", Spec::RestingPhase::kParked);
  py::class_<Spec>(module, "VelocitySpec")
      .def(py::init())
      .def_readwrite("kp", &Spec::kp)
      .def_readwrite("kd", &Spec::kd)
      .def_readwrite("default_pose_rad", &Spec::default_pose_rad)
      .def_readwrite("inputs", &Spec::inputs)
      .def_readwrite("outputs", &Spec::outputs)
      .def_readwrite("period_s", &Spec::period_s)
      .def_readwrite("gait_period_s", &Spec::gait_period_s)
      .def_readwrite("resting_phase", &Spec::resting_phase)
      .def_readwrite("resting_command", &Spec::resting_command)
      .def_readwrite("least_command", &Spec::least_command)
      .def_readwrite("greatest_command", &Spec::greatest_command)
      .def_readwrite("torso_imu", &Spec::torso_imu)
      .def_readwrite("sight_size", &Spec::sight_size);
  module.attr("SCAN_SHAPE") = std::pair(kScanRows, kScanColumns);
  module.attr("SCAN_CELL_M") = kScanCellM;
  module.def(
      "scan_maps",
      [](const FloorGrid& grid, const Vec3& pelvis_m, const Eigen::Vector4d& wxyz, const JointVector& q_rad) {
        if (grid.surface.size() == 0) throw py::value_error("the grid has no cells");
        return scan_maps(grid, pelvis_m, Quat(wxyz[0], wxyz[1], wxyz[2], wxyz[3]), q_rad);
      },
      py::arg("grid"), py::arg("pelvis_m"), py::arg("wxyz"), py::arg("q_rad"));
}

using Row = Eigen::Matrix<float, 1, Eigen::Dynamic>;

std::optional<Row> answer_to(Inference& network, const Row& input) {
  if (input.size() != network.input_size()) throw std::invalid_argument("the input is not of the network's size");
  Row output(network.output_size());
  if (network.run(input.data(), output.data()) != Answer::kReady) return std::nullopt;
  return output;
}

// The module has these only where it was built with TensorRT.
void bind_tensorrt([[maybe_unused]] py::module_& module) {
#ifdef HAZARDCTL_TENSORRT
  const auto views_of = [](std::vector<Engine::Tensor> Engine::* tensors) {
    return [tensors](const py::object& engine) {
      py::dict views;
      for (const Engine::Tensor& tensor : engine.cast<Engine&>().*tensors) {
        views[tensor.name.c_str()] = py::array(py::dtype(tensor.element), tensor.shape, tensor.data, engine);
      }
      return views;
    };
  };
  py::class_<Engine, std::shared_ptr<Engine>>(module, "Engine")
      .def_property_readonly("inputs", views_of(&Engine::inputs))
      .def_property_readonly("outputs", views_of(&Engine::outputs))
      .def("run", &Engine::run, Released());
  py::class_<EngineInference, Inference, std::shared_ptr<EngineInference>>(module, "EngineInference")
      .def(py::init<std::shared_ptr<Engine>>());
  module.def("tensorrt_version", &tensorrt::version);
  module.def("tensorrt_gpu", &tensorrt::gpu);
  module.def("tensorrt_load", &tensorrt::load);
  module.def("tensorrt_build", [](std::string_view model, bool half) {
    std::string plan;
    {
      const py::gil_scoped_release released;  // A process that builds must still notice that its parent has gone.
      plan = tensorrt::build(model, half);
    }
    return py::bytes(plan);
  });
#endif
}

}  // namespace

void bind_policy(py::module_& module) {
  bind_velocity(module);
  py::class_<FootstepSpec>(module, "FootstepSpec")
      .def(py::init())
      .def_readwrite("kp", &FootstepSpec::kp)
      .def_readwrite("kd", &FootstepSpec::kd)
      .def_readwrite("default_pose_rad", &FootstepSpec::default_pose_rad)
      .def_readwrite("action_scale_rad", &FootstepSpec::action_scale_rad);
  module.attr("POLICY_PERIOD_S") = kPolicyPeriodS;
  module.attr("INFERENCE_PRIORITY") = kInferencePriority;
  module.attr("ACTED_JOINTS") = kActedJoints;
  module.attr("ACTION_SIZE") = kActionSize;
  module.attr("OBSERVATION_SIZE") = kObservationSize;
  module.def("observation_terms", &Walker::observation_terms);
  py::class_<Inference, std::shared_ptr<Inference>>(module, "Inference")
      .def_property_readonly("input_size", &Inference::input_size)
      .def_property_readonly("output_size", &Inference::output_size)
      .def("answer", &answer_to)
      .def("answers_zeros", [](Inference& network) { return !!answer_to(network, Row::Zero(network.input_size())); })
      .def("on_own_thread", [](const std::shared_ptr<Inference>& network) -> std::shared_ptr<Inference> {
        return std::make_shared<ThreadedInference>(network, kInferencePriority);
      });
  py::class_<OnnxInference, Inference, std::shared_ptr<OnnxInference>>(module, "OnnxInference")
      .def(py::init<std::string, std::string>())
      .def("metadata", &OnnxInference::metadata);
  bind_tensorrt(module);
  py::class_<Policy>(module, "Policy")
      .def(py::init<std::variant<FootstepSpec, VelocitySpec>, std::shared_ptr<Inference>>());
}

}  // namespace hazardctl
