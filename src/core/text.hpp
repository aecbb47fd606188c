#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pansurv {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string joined(const std::vector<std::string>& words, std::string_view separator);

/// Whether `name` fits `pattern`, in which * stands for any text. Letter case is ignored.
bool matches_pattern(std::string_view pattern, std::string_view name);

/// "did you mean 'x'?" for the known name nearest to a misspelt one.
std::string suggest_nearest(std::string_view name, const std::vector<std::string>& known);

/// Such as "0.4 s", "12 min" or "3.5 h".
std::string describe_seconds(double seconds);
/// Such as "310 MB" or "2.2 GB".
std::string describe_bytes(double bytes);

}  // namespace pansurv
