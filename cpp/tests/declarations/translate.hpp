// Rewrites a maker's C type in terms of our declarations, so that std::is_same can compare the two.
#pragma once

#include <type_traits>

// Specialised for each struct that we declare under a name of our own.
template <class T>
struct Translate {
  using Type =
      std::conditional_t<std::is_enum_v<T> && sizeof(std::conditional_t<std::is_enum_v<T>, T, char>) == sizeof(int),
                         int, T>;
};

template <class T>
using Ours = typename Translate<T>::Type;

template <class T>
struct Translate<const T> {
  using Type = const Ours<T>;
};

template <class T>
struct Translate<T*> {
  using Type = Ours<T>*;
};

template <class Result, class... Args>
struct Translate<Result(Args...)> {
  using Type = Ours<Result>(Ours<Args>...);
};

template <class Result, class... Args>
struct Translate<Result(Args...) noexcept> : Translate<Result(Args...)> {};

#define TRANSLATE(theirs, ours) \
  template <>                   \
  struct Translate<theirs> {    \
    using Type = ours;          \
  }

#define SAME_FIELD(Theirs, their_field, Our, our_field)                                                       \
  static_assert(                                                                                              \
      offsetof(Theirs, their_field) == offsetof(Our, our_field) &&                                            \
          std::is_same_v<std::remove_const_t<Ours<decltype(Theirs::their_field)>>, decltype(Our::our_field)>, \
      #our_field)
