#include "recording/replayer.hpp"

namespace hazardctl {
namespace {

bool has_names(const Controller& controller) {
  return controller.mode() <= Mode::kSettling && controller.hold() <= Fault::kNone;
}

}  // namespace

// Works its answer out at once, and gives it in the tick in which the recorded one came.
class Replayer::Network final : public Inference {
 public:
  Network(std::shared_ptr<Inference> network, std::shared_ptr<Script> script)
      : network_(std::move(network)), script_(std::move(script)) {}

  Answer run(const float* input, float* output) noexcept override {
    answer_ = network_->run(input, output_.data());
    return collect(output);
  }

  Answer collect(float* output) noexcept override {
    const Reply& recorded = script_->recorded;
    if (script_->same_networks && recorded.answer && recorded.answer != Answer::kReady) return *recorded.answer;
    if (answer_ != Answer::kReady) return answer_;
    using Values = Eigen::Map<const Eigen::VectorXf>;
    const double difference =
        (Values(output_.data(), output_size()) - Values(recorded.output.data(), output_size())).cwiseAbs().maxCoeff();
    const bool forgiven = recorded.answer == Answer::kReady && difference <= script_->tolerance;
    if (forgiven) script_->largest_forgiven = std::max(script_->largest_forgiven, difference);
    return copy_if_finite((forgiven ? recorded.output : output_).data(), output_size(), output);
  }

  int input_size() const override { return network_->input_size(); }
  int output_size() const override { return network_->output_size(); }

 private:
  std::shared_ptr<Inference> network_;
  std::shared_ptr<Script> script_;
  decltype(Reply::output) output_{};
  Answer answer_ = Answer::kFailed;
};

Replayer::Replayer(const Policy& policy, const std::optional<Policy>& fallback, const Rules& rules, bool same_networks,
                   double tolerance)
    : script_(std::make_shared<Script>(Script{{}, same_networks, tolerance})),
      controller_(scripted(policy), fallback ? std::optional(scripted(*fallback)) : std::nullopt, rules) {}

Policy Replayer::scripted(Policy policy) const {
  policy.network = std::make_shared<Network>(policy.network, script_);
  return policy;
}

bool Replayer::resume(std::string_view snapshot) {
  Controller resumed = controller_;
  Archive archive = Archive::loading(snapshot.data(), snapshot.size());
  resumed.keep(archive);
  if (archive.used() != snapshot.size() || !resumed.balancer().coherent() || !has_names(resumed)) return false;
  controller_ = std::move(resumed);
  return true;
}

void Replayer::tick(TickRecord& record, const FloorSnapshot& floor) {
  script_->recorded = record.reply;
  record.inputs.floor = floor.view(controller_.operator_watch().goal());
  record.take_outcome(controller_, controller_.tick(record.inputs));
}

}  // namespace hazardctl
