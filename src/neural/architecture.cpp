#include "neural/architecture.hpp"

namespace pansurv {

double Architecture::weight_count() const {
  double count = 0;
  const auto chain = [&count](double inputs, const std::vector<int>& layers, double copies) {
    for (const int units : layers) {
      count += copies * inputs * units;
      if (units > 0) inputs = units;
    }
    return inputs;
  };
  const auto inputs = static_cast<double>(features + sparse_features);
  const auto copies = static_cast<double>(outcomes);
  const double shared = chain(chain(inputs, hidden, 1), {factors, embedding}, 1);
  const double own = branch.empty() ? 0 : chain(inputs, branch, copies);
  chain(chain(shared + own, head, copies), {1}, copies);
  return count;
}

Archive Architecture::archive() const {
  Archive stored;
  stored.put_scalar("features", features);
  stored.put("hidden", hidden);
  stored.put_scalar("outcomes", outcomes);
  stored.put_scalar("activation", static_cast<int>(style.activation));
  stored.put_scalar("batch_norm", style.batch_norm ? 1 : 0);
  stored.put_scalar("factors", factors);
  stored.put_scalar("embedding", embedding);
  stored.put_scalar("embedding_activation", static_cast<int>(embedding_activation));
  stored.put("branch", branch);
  stored.put("head", head);
  return stored;
}

Architecture Architecture::from(const Archive& stored) {
  return {.features = stored.scalar<Index>("features"),
          .hidden = stored.get<int>("hidden"),
          .outcomes = stored.scalar<Index>("outcomes"),
          .style = {static_cast<Activation>(stored.scalar<int>("activation")),
                    stored.scalar<int>("batch_norm") != 0, 0},
          .factors = stored.scalar<int>("factors"),
          .embedding = stored.scalar<int>("embedding"),
          .embedding_activation = static_cast<Activation>(stored.scalar<int>("embedding_activation")),
          .branch = stored.get<int>("branch"),
          .head = stored.get<int>("head")};
}

}  // namespace pansurv
