#include "link/link_config.hpp"

#include <net/if.h>

#include <stdexcept>

namespace hazardctl {
namespace {

constexpr int kMaxDomain = 232;  // Beyond it, DDS's port numbers overflow.

// Escaping is not enough, since Cyclone DDS also expands ${...} in its configuration.
bool is_plain_name(const std::string& name) {
  constexpr const char* kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:-";
  return !name.empty() && name.size() < IF_NAMESIZE && name.find_first_not_of(kAllowed) == std::string::npos;
}

}  // namespace

std::string dds_xml(const LinkConfig& config) {
  if (config.domain < 0 || config.domain > kMaxDomain) {
    throw std::invalid_argument("DDS domain " + std::to_string(config.domain) + " is outside 0 to " +
                                std::to_string(kMaxDomain));
  }
  if (!is_plain_name(config.interface)) {
    throw std::invalid_argument("'" + config.interface + "' is not a network interface's name; `ip link` lists them");
  }
  // `lo` has no multicast flag. Without both the override and the peer, versions 0.10 and 11 miss each other there.
  const std::string settings = config.interface == kLoopback ? R"(
    <General>
      <Interfaces><NetworkInterface name="lo" multicast="true"/></Interfaces>
      <AllowMulticast>spdp</AllowMulticast>
    </General>
    <Discovery>
      <ParticipantIndex>auto</ParticipantIndex>
      <Peers><Peer address="127.0.0.1"/></Peers>
    </Discovery>)"
                                                             : R"(<General><Interfaces><NetworkInterface name=")" +
                                                                   config.interface + R"("/></Interfaces></General>)";
  return R"(<CycloneDDS><Domain Id="any">)" + settings + "</Domain></CycloneDDS>";
}

LinkConfig simulation_only(LinkConfig config) {
  if (config.domain == 0) {
    throw std::invalid_argument("DDS domain 0 belongs to real robots; simulate in a domain from 1 to " +
                                std::to_string(kMaxDomain));
  }
  if (config.interface != kLoopback) {
    throw std::invalid_argument("a simulated robot stays on interface 'lo', and cannot use '" + config.interface + "'");
  }
  return config;
}

}  // namespace hazardctl
