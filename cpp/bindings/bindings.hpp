// The parts of the Python module hazardctl._core.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace hazardctl {

namespace py = pybind11;
using Released = py::call_guard<py::gil_scoped_release>;

void bind_robot(py::module_& module);
void bind_floor(py::module_& module);
void bind_control(py::module_& module);
void bind_link(py::module_& module);
void bind_policy(py::module_& module);
void bind_guard(py::module_& module);
void bind_recording(py::module_& module);
void bind_probe(py::module_& module);
void bind_training(py::module_& module);

}  // namespace hazardctl
