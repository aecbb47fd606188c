#include "trees/booster.hpp"

#include <xgboost/c_api.h>

#include <bit>

#include "parallel/runtime.hpp"

namespace pansurv {
namespace {

void require_xgboost(int status) {
  if (status == 0) return;
  // A stack trace follows the first line.
  const std::string_view message = XGBGetLastError();
  fail("XGBoost: {}", message.substr(0, message.find('\n')));
}

}  // namespace

TreeData::TreeData(const float* values, Index rows, Index features) {
  DMatrixHandle handle = nullptr;
  require_xgboost(XGDMatrixCreateFromMat_omp(values, rows, features, static_cast<float>(not_a_number),
                                             &handle, threads_per_rank()));
  handle_.reset(handle, XGDMatrixFree);
}

void TreeData::set_labels(std::span<const float> labels) {
  const std::string array =
      fmt::format(R"({{"data": [{}, true], "shape": [{}], "typestr": "<f4", "version": 3}})",
                  std::bit_cast<std::uintptr_t>(labels.data()), labels.size());
  require_xgboost(XGDMatrixSetInfoFromInterface(handle_.get(), "label", array.c_str()));
}

Booster::Booster(TreeData data, std::uint64_t seed, const Parameters& parameters) : data_(std::move(data)) {
  DMatrixHandle cached = data_.handle_.get();
  BoosterHandle handle = nullptr;
  require_xgboost(XGBoosterCreate(&cached, 1, &handle));
  handle_.reset(handle, XGBoosterFree);
  // XGBoost has one generator for all boosters; reseeding it each round keeps them apart.
  Parameters all = {{"verbosity", "0"},
                    {"nthread", std::to_string(threads_per_rank())},
                    {"seed", std::to_string(seed % 0x7fffffff + 1)},
                    {"seed_per_iteration", "1"},
                    {"tree_method", "hist"},
                    {"base_score", "0"}};
  all.insert(all.end(), parameters.begin(), parameters.end());
  for (const auto& [name, value] : all)
    require_xgboost(XGBoosterSetParam(handle, name.c_str(), value.c_str()));
}

void Booster::grow() {
  require_xgboost(XGBoosterUpdateOneIter(handle_.get(), rounds_++, data_.handle_.get()));
}

TreeEnsemble Booster::trees() const {
  bst_ulong size = 0;
  const char* json = nullptr;
  require_xgboost(XGBoosterSaveModelToBuffer(handle_.get(), R"({"format": "json"})", &size, &json));
  return TreeEnsemble::from_json({json, size});
}

}  // namespace pansurv
