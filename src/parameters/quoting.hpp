#pragma once

#include <string>

namespace pansurv {

/// The word as a study file must have it, for it to be read back as one word.
inline std::string quoted_if_needed(const std::string& word) {
  if (word.find_first_of(" \t#'\"") == std::string::npos && word.find("\u00A0") == std::string::npos)
    return word;
  const char quote = word.find('"') == std::string::npos ? '"' : '\'';
  return quote + word + quote;
}

}  // namespace pansurv
