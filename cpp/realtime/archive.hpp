// Copies values to bytes or back, so that one list of members serves both ways.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

namespace hazardctl {

class Archive {
 public:
  struct Field {
    std::string name;
    std::string element;  // As NumPy spells it.
    std::size_t count;
  };

  static Archive saving(char* bytes, std::size_t size) { return {bytes, nullptr, size, nullptr}; }
  static Archive loading(const char* bytes, std::size_t size) { return {nullptr, bytes, size, nullptr}; }
  static Archive measuring(std::vector<Field>* fields = nullptr) { return {nullptr, nullptr, 0, fields}; }

  bool loads() const { return from_ != nullptr; }
  std::size_t used() const { return used_; }  // More than the size, where that was too small.

  // As they lie in memory, which only a build from the same headers understands.
  template <class... Values>
  void plain(Values&... values) noexcept {
    static_assert((std::is_trivially_destructible_v<Values> && ...), "it owns memory elsewhere; list its members");
    (copy(&values, sizeof(values)), ...);
  }
  template <class Value>
  void each(std::vector<Value>& values) noexcept {
    static_assert(std::is_trivially_destructible_v<Value>);
    if (!values.empty()) copy(values.data(), values.size() * sizeof(Value));
  }

  // By name and as a stated type, which any release understands.
  template <class Stored, class Value>
  void number(const char* name, Value& value) {
    std::array<Value, 1> one = {value};
    numbers<Stored, 1>(name, one);
    value = one[0];
  }
  template <class Stored, int kCount, class Values>
  void numbers(const char* name, Values& values) {
    using Value = std::decay_t<decltype(values[0])>;
    // A byte that is neither 0 nor 1 must not be read as a bool.
    std::array<std::conditional_t<std::is_same_v<Stored, bool>, unsigned char, Stored>, kCount> stored{};
    for (int i = 0; i < kCount; ++i) stored[i] = static_cast<Stored>(values[i]);
    plain(stored);
    for (int i = 0; loads() && i < kCount; ++i) values[i] = static_cast<Value>(stored[i]);
    if (fields_ != nullptr) fields_->push_back({name, kind_of<Stored>() + std::to_string(sizeof(Stored)), kCount});
  }

 private:
  Archive(char* to, const char* from, std::size_t size, std::vector<Field>* fields)
      : to_(to), from_(from), size_(size), fields_(fields) {}

  template <class T>
  static char kind_of() {
    return std::is_same_v<T, bool> ? 'b' : std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
  }

  void copy(void* value, std::size_t size) noexcept {
    if (used_ + size <= size_)
      loads() ? std::memcpy(value, from_ + used_, size) : std::memcpy(to_ + used_, value, size);
    used_ += size;
  }

  char* to_;
  const char* from_;
  std::size_t size_;
  std::vector<Field>* fields_;
  std::size_t used_ = 0;
};

}  // namespace hazardctl
