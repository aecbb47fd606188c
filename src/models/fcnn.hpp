#pragma once

#include "models/network_model.hpp"
#include "survival/labels.hpp"

namespace pansurv {

/// A network whose outputs are log odds, trained on masked cross-entropy.
class FcnnModel : public NetworkModel {
 public:
  void declare(Keys& keys) override;

 protected:
  std::unique_ptr<Objective> objective(const FitJob& job, Archive& fit) const override;

 private:
  LabelOptions labels_;
};

}  // namespace pansurv
