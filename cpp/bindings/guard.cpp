#include "bindings/bindings.hpp"
#include "guard/board.hpp"
#include "realtime/clock.hpp"
#include "safety/robot_watch.hpp"

namespace hazardctl {
namespace {

constexpr std::int64_t kRecentNs = 500'000'000;

std::string upper(const char* name) { return py::str(py::str(name).attr("upper")()); }

template <class Enum, class Names>
void bind_enum(py::module_& module, const char* name, const Names& names) {
  py::enum_<Enum> bound(module, name);
  for (std::size_t i = 0; i < names.size(); ++i) bound.value(upper(names[i]).c_str(), Enum(i));
}

void bind_faults(py::module_& module) {
  std::vector<const char*> names;
  names.reserve(kFaults.size() + 1);
  for (const FaultInfo& row : kFaults) names.push_back(row.name);
  names.push_back("none");
  bind_enum<Fault>(module, "Fault", names);
  bind_enum<Mode>(module, "Mode", kModeNames);
  bind_enum<Reaction>(module, "Reaction", kReactionNames);
  bind_enum<OperatorAction>(module, "OperatorAction",
                            std::array{"none", "confirm_hanging", "stand_up", "balance", "reset"});
  py::enum_<Gate>(module, "Gate", py::arithmetic())
      .value("TO_DAMP", kToDamp)
      .value("TO_STAND_UP", kToStandUp)
      .value("TO_BALANCE", kToBalance);
  py::class_<FaultInfo>(module, "FaultInfo")
      .def_readonly("fault", &FaultInfo::fault)
      .def_readonly("name", &FaultInfo::name)
      .def_readonly("reaction", &FaultInfo::reaction)
      .def_readonly("cause", &FaultInfo::cause)
      .def_readonly("remedy", &FaultInfo::remedy)
      .def("refuses", [](const FaultInfo& row, Gate gate) { return (row.gate & gate) != 0; });
  py::dict table;
  for (const FaultInfo& row : kFaults) table[py::cast(row.fault)] = row;
  module.attr("FAULTS") = table;
  module.def("worth_keeping", &worth_keeping, py::arg("hold"), py::arg("mode_before"));
  module.attr("HOT_CASING_C") = kHotCasingC;
  module.attr("HOT_WINDING_C") = kHotWindingC;
  module.attr("LOW_BATTERY_PERCENT") = kLowBatteryPercent;
}

template <class T>
auto read(std::atomic<T> Board::* member) {
  return [member](const BoardFile& file) { return (file.board().*member).load(); };
}

auto read(Board::Text Board::* member) {
  return [member](const BoardFile& file) {
    return py::module_::import("os").attr("fsdecode")(py::bytes((file.board().*member).data()));
  };
}

}  // namespace

void bind_guard(py::module_& module) {
  bind_faults(module);
  py::class_<BoardFile, std::shared_ptr<BoardFile>>(module, "BoardFile")
      .def(py::init<std::string>(), py::arg("path"))
      .def_static("create", &BoardFile::create, py::arg("path"), py::arg("link"), py::arg("dry_run"),
                  py::arg("stops_folder"))
      .def("remove", &BoardFile::remove)
      .def("estop",
           [](BoardFile& file, Fault cause) {
             if (!kEmergencyStops.has(cause)) throw py::value_error("that fault is no emergency stop");
             file.board().estop(cause);
           })
      .def("stop", [](BoardFile& file) { file.board().stop_wanted = true; })
      .def("reset", [](BoardFile& file) { file.board().reset_wanted = true; })
      .def("dismiss_guard", [](BoardFile& file) { file.board().closed = true; })
      .def(
          "keep_announced_stop", [](BoardFile& file) { file.board().keep_announced_stop(); }, Released())
      .def_property("console_beat_ns", read(&Board::console_beat_ns),
                    [](BoardFile& file, std::int64_t ns) { file.board().console_beat_ns = ns; })
      .def_property_readonly("mode", read(&Board::mode))
      .def_property_readonly("hold", read(&Board::hold))
      .def_property_readonly("robot_time_s", read(&Board::robot_time_s))
      .def_property_readonly("control_beats", read(&Board::control_beats))
      .def_property_readonly("guard_beats", read(&Board::guard_beats))
      .def_property_readonly("commanding", read(&Board::commanding))
      .def_property_readonly("rival", read(&Board::rival))
      .def_property_readonly("last_stop_file", read(&Board::last_stop_file))
      .def_property_readonly("stops_kept", read(&Board::stops_kept))
      .def_property_readonly("stops_dropped", read(&Board::stops_dropped))
      .def_property_readonly("control_pid", [](const BoardFile& file) { return file.board().control_pid; })
      .def_property_readonly("dry_run", [](const BoardFile& file) { return file.board().dry_run; })
      .def_property_readonly("latched", [](const BoardFile& file) { return file.board().latched(); })
      .def_property_readonly("damped",
                             [](const BoardFile& file) {
                               return file.board().damped_since_ns != Board::kNever &&
                                      monotonic_ns() - file.board().damped_seen_ns < kRecentNs;
                             })
      .def_property_readonly("control_alive", [](const BoardFile& file) { return file.is_taken(BoardFile::kControl); })
      .def_property_readonly("guard_alive", [](const BoardFile& file) { return file.is_taken(BoardFile::kGuard); });
}

}  // namespace hazardctl
