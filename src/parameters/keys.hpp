#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/numbers.hpp"
#include "parameters/study_file.hpp"

namespace pansurv {

/// Splits a list at spaces, with shell-style quotes.
std::vector<std::string> split_words(const std::string& text);

/// One declared key, bound to the variable that receives its value.
class Key {
 public:
  /// Bounds on a number, or on each number of a list.
  Key& at_least(double bound) { return low_ = bound, *this; }
  Key& above(double bound) { return low_open_ = true, at_least(bound); }
  Key& at_most(double bound) { return high_ = bound, *this; }
  Key& below(double bound) { return high_open_ = true, at_most(bound); }
  Key& required() { return required_ = true, *this; }
  /// The word for an optional number that is not set, such as "auto".
  Key& unset_as(std::string word) { return unset_word_ = std::move(word), *this; }

  const std::string& name() const { return name_; }
  bool is_integer() const { return integer_; }

 private:
  friend class Keys;
  friend class KeyValues;
  std::string range() const;

  std::string name_;
  std::string help_;
  std::string type_;
  std::string unset_word_;
  double low_ = -infinity;
  double high_ = infinity;
  bool low_open_ = false;
  bool high_open_ = false;
  bool required_ = false;
  bool integer_ = false;
  std::function<void(const Setting&, const std::string& where)> read_;
  std::function<std::string()> show_;
};

/// The keys of a section. An options struct declares each of its members once, in `void declare(Keys&)`, and
/// the member's initial value is the default. Parsing, range checks, the resolved study, fingerprints and the
/// reference page all come from that declaration.
class Keys {
 public:
  Keys() = default;
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;

  /// T is bool, int, Index, double, std::string or std::filesystem::path; a std::vector of int, double,
  /// string or path; or a std::optional of int or double.
  template <class T>
  Key& add(std::string name, T& target, std::string help);

  /// A key that takes one of `words`, which are in the order of the enumeration.
  template <class Enum>
  Key& choice(std::string name, Enum& target, const std::vector<std::string>& words, std::string help) {
    return add_choice(
        std::move(name), words, std::move(help), [&target] { return static_cast<int>(target); },
        [&target](int index) { target = static_cast<Enum>(index); });
  }

  /// Sets the bound variables. An unknown key, a bad value or a missing required key is an error.
  void read(const Section& section) const;
  bool has(const std::string& name) const;
  /// The key called `name`; otherwise an error that starts with `where` and suggests the nearest.
  const Key& named(const std::string& name, const std::string& where) const;
  /// A `key = value` line for every key that has a value, in the syntax of a study file.
  std::string resolved() const;
  /// A Markdown table.
  std::string reference() const;

 private:
  Key& add_choice(std::string name, const std::vector<std::string>& words, std::string help,
                  const std::function<int()>& get, const std::function<void(int)>& set);

  std::deque<Key> keys_;
};

template <class Options>
Options read_options(const Section& section) {
  Options options;
  Keys keys;
  options.declare(keys);
  keys.read(section);
  return options;
}

template <class Options>
std::string resolved_options(Options options) {
  Keys keys;
  options.declare(keys);
  return keys.resolved();
}

/// A kind of section that a study may have.
struct SectionKind {
  std::string kind;
  bool named = false;  ///< written [kind.NAME], any number of times
  std::string help;
  /// Validates a section and returns its resolved keys.
  std::function<std::string(const Section&)> resolve;
  std::function<std::string()> reference;
};

template <class Options>
SectionKind section_kind(std::string kind, std::string help) {
  const bool named = kind.ends_with(".NAME");
  return {kind.substr(0, kind.find('.')), named, std::move(help),
          [](const Section& section) { return resolved_options(read_options<Options>(section)); },
          [] {
            Options options;
            Keys keys;
            options.declare(keys);
            return keys.reference();
          }};
}

}  // namespace pansurv
