#pragma once

#include "link/dds_api.hpp"
#include "link/link_config.hpp"

namespace hazardctl::dds {

// Membership of a DDS domain. Its readers and writers end with it. Set-up throws std::invalid_argument for a wrong
// configuration, and std::runtime_error when the library fails.
class Participant {
 public:
  using Callback = void (*)(Entity reader, void* context);

  explicit Participant(const LinkConfig& config);
  ~Participant();
  Participant(const Participant&) = delete;
  Participant& operator=(const Participant&) = delete;

  // Reliable and keep-last-1, as in Unitree's SDKs, but it never waits for a slow reader.
  Entity create_writer(const char* topic, const TopicDescriptor& descriptor);

  // Best effort. The library calls `on_data` from the thread that delivers a sample, one call at a time, until the
  // participant's destructor returns.
  Entity create_reader(const char* topic, const TopicDescriptor& descriptor, Callback on_data, void* context);

  bool write(Entity writer, const void* sample) const noexcept { return api_.write(writer, sample) >= 0; }
  bool take(Entity reader, void* sample) const noexcept;

 private:
  Entity create_topic(const char* topic, const TopicDescriptor& descriptor);
  Entity checked(Entity result, const std::string& action) const;
  void join_domain(const LinkConfig& config, const std::string& xml);
  void leave_domain() noexcept;

  Api api_{};
  void* library_ = nullptr;
  int domain_;
  Entity participant_ = 0;
};

}  // namespace hazardctl::dds
