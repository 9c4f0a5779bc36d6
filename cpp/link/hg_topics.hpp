#pragma once

#include "link/dds_api.hpp"
#include "link/hg_messages.hpp"

namespace hazardctl::hg {

// The DDS topic that carries a message, and how to serialise it.
template <class Message>
struct Topic;

template <>
struct Topic<LowState> {
  static constexpr const char* kName = "rt/lowstate";
  static const dds::TopicDescriptor& descriptor();
};

template <>
struct Topic<LowCmd> {
  static constexpr const char* kName = "rt/lowcmd";
  static const dds::TopicDescriptor& descriptor();
};

}  // namespace hazardctl::hg
