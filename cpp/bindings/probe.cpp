#include "probe/probe.hpp"

#include "bindings/bindings.hpp"
#include "probe/echo.hpp"

namespace hazardctl {
namespace {

py::list take_states(Probe& probe) {
  py::list rows;
  for (const ProbeState& s : probe.take_states()) rows.append(py::make_tuple(s.time_ns, s.count, s.buttons));
  return rows;
}

py::list take_commands(Probe& probe) {
  py::list rows;
  for (const ProbeCommand& c : probe.take_commands()) {
    rows.append(py::make_tuple(c.time_ns, c.target_rad, c.valid, c.damps));
  }
  return rows;
}

}  // namespace

void bind_probe(py::module_& module) {
  py::class_<Probe>(module, "Probe", "Plays a motionless G1 on loopback, and logs what passes on the wire.")
      .def(py::init<const LinkConfig&, const JointVector&, int>(), py::arg("config"), py::arg("pose_rad"),
           py::arg("joint"))
      .def("hold_buttons", &Probe::hold_buttons)
      .def("hold_count", &Probe::hold_count)
      .def("run_count", &Probe::run_count)
      .def("take_states", &take_states, "Rows of time_ns, count and buttons.")
      .def("take_commands", &take_commands, "Rows of time_ns, target_rad, valid and damps.")
      .def_property_readonly("lost", &Probe::lost)
      .def_property_readonly("realtime", &Probe::realtime);
  module.attr("PROBE_COUNTS") = kProbeCounts;
  py::class_<Echo>(module, "Echo", "Answers each state at once, until it is deleted.")
      .def(py::init<const LinkConfig&>(), py::arg("config"));
}

}  // namespace hazardctl
