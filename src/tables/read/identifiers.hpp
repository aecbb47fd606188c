#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Ids and codes are text, but R, pandas and spreadsheets take them for numbers and write them back otherwise.
namespace pansurv {

/// The digits of a whole number that a program has written as 1001.0, 1e+05 or 1 000 001. Nothing for other
/// text, plain digits included, and nothing where digits may have been lost.
std::optional<std::string> restored_digits(std::string_view cell);
/// The same, or else the cell as it is.
std::string restored(std::string_view cell);
/// Restores the cells if all of them are whole numbers. Among others, as with 250.0 beside 401.9, the
/// decimals may be meant. Returns whether any changed.
bool restore_whole_numbers(std::span<std::string> cells);

/// Whether the cell is a number that lost digits when it was saved, such as 1.23457E+11.
bool is_rounded_number(std::string_view cell);

/// What remains of an id without leading zeros, letter case, thousands separators and the marks that keep it
/// text in a spreadsheet. Two ids with the same stem are probably one id, spelt in two ways.
std::string id_stem(std::string_view id);

}  // namespace pansurv
