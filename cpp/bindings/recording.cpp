#include "bindings/bindings.hpp"
#include "recording/replayer.hpp"
#include "recording/tap.hpp"

namespace hazardctl {
namespace {

template <class Keep>
py::list fields_of(Keep keep) {
  std::vector<Archive::Field> fields;
  Archive archive = Archive::measuring(&fields);
  keep(archive);
  py::list list;
  for (const Archive::Field& field : fields) list.append(py::make_tuple(field.name, field.element, field.count));
  return list;
}

py::bytes replay_ticks(Replayer& replayer, std::string rows, const FloorSnapshot& floor) {
  Archive recorded = Archive::loading(rows.data(), rows.size());
  Archive replayed = Archive::saving(rows.data(), rows.size());
  for (TickRecord tick; recorded.used() < rows.size(); tick.keep(replayed)) {
    tick.keep(recorded);
    replayer.tick(tick, floor);
  }
  return rows;
}

}  // namespace

void bind_recording(py::module_& module) {
  py::class_<MessageRing, std::shared_ptr<MessageRing>>(module, "MessageRing")
      .def(py::init<std::size_t, std::int64_t>(), py::arg("capacity"), py::arg("unix_offset_ns"))
      .def("push", &MessageRing::push)  // It keeps the GIL, which makes all of Python's threads one writer.
      .def_property_readonly("descriptor", &MessageRing::descriptor);
  py::class_<RingReader>(module, "RingReader")
      .def(py::init<std::string>(), py::arg("path"))
      .def("read",
           [](RingReader& reader) {
             py::dict records;
             for (const auto& [channel, bytes] : reader.read()) records[py::int_(channel)] = py::bytes(bytes);
             return records;
           })
      .def_property_readonly("dropped", &RingReader::dropped);
  py::class_<Replayer>(module, "Replayer")
      .def(py::init<Policy, std::optional<Policy>, const Rules&, bool, double>(), py::arg("policy"),
           py::arg("fallback"), py::arg("rules"), py::arg("same_networks"), py::arg("tolerance"))
      .def("resume", &Replayer::resume)
      .def("tick", &replay_ticks)
      .def_property_readonly("largest_forgiven", &Replayer::largest_forgiven);
  module.def("snapshot_layout", &snapshot_layout);
  module.def("tick_fields", [] { return fields_of([](Archive& archive) { TickRecord().keep(archive); }); });
  module.def("estimate_fields", [] {
    const Controller any({FootstepSpec(), nullptr}, std::nullopt, Rules());
    return fields_of([&](Archive& archive) { describe_estimate(archive, any); });
  });
}

}  // namespace hazardctl
