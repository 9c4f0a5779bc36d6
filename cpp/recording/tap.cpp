#include "recording/tap.hpp"

namespace hazardctl {

extern const char* const kHeadersDigest;

namespace {

constexpr std::size_t kRowBytes = 4096;  // More than any row takes.

std::uint32_t snapshot_bytes_of(Controller& controller) {
  Archive archive = Archive::measuring();
  controller.keep(archive);
  return archive.used();
}

}  // namespace

std::string snapshot_layout() {
  std::string layout = kHeadersDigest;
  for (const std::size_t size : {sizeof(Controller), alignof(Controller), sizeof(Estimator), sizeof(Walker)}) {
    layout += "-" + std::to_string(size);
  }
  return layout;
}

Tap::Tap(std::shared_ptr<MessageRing> ring, Controller controller)
    : ring_(std::move(ring)), snapshot_bytes_(snapshot_bytes_of(controller)), buffer_(snapshot_bytes_ + kRowBytes) {}

template <class Keep>
void Tap::push(TapChannel channel, std::int64_t time_ns, Keep keep) noexcept {
  Archive archive = Archive::saving(buffer_.data(), buffer_.size());
  keep(archive);
  ring_->push(channel, time_ns, {buffer_.data(), std::min(archive.used(), buffer_.size())});
}

void Tap::add(TickRecord& tick, Controller& controller, std::int64_t start_ns, bool with_estimate) noexcept {
  tick.number = ticks_++;
  push(kTickChannel, start_ns, [&](Archive& archive) { tick.keep(archive); });
  if (with_estimate)
    push(kEstimateChannel, start_ns, [&](Archive& archive) { describe_estimate(archive, controller); });
  // No snapshot holds a question that is still open. And a tick that runs the network is long enough without one.
  if (tick.reply.answer == Answer::kPending || ticks_ < snapshot_due_ + (tick.reply.answer ? 10 : 0)) return;
  snapshot_due_ = ticks_ + kTicksPerSnapshot;
  push(kSnapshotChannel, start_ns, [&](Archive& archive) {
    archive.plain(ticks_, snapshot_bytes_);
    controller.keep(archive);
  });
}

}  // namespace hazardctl
