#include "bindings/bindings.hpp"

PYBIND11_MODULE(_core, module) {
  hazardctl::bind_robot(module);
  hazardctl::bind_link(module);
  hazardctl::bind_floor(module);
  hazardctl::bind_policy(module);
  hazardctl::bind_guard(module);
  hazardctl::bind_recording(module);
  hazardctl::bind_control(module);
  hazardctl::bind_probe(module);
  hazardctl::bind_training(module);
}
