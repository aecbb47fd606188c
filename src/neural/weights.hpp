#pragma once

#include <vector>

#include "neural/operand.hpp"
#include "storage/archive.hpp"

namespace pansurv {

enum class BlockRole {
  inner,
  reads_features,  ///< a row belongs to one feature, and can be shrunk away
  fixed,           ///< not trained
  /// Like reads_features, for features that are mostly zero. It must be a layout's last block. Its gradient
  /// adds up over batches, until the optimiser takes a step and clears it.
  reads_sparse_features,
};

/// Where a network's numbers lie in three flat arrays, so that the optimiser needs to know nothing of layers.
struct WeightLayout {
  /// A matrix with a row for each input and a column for each output.
  struct Block {
    Index offset;
    Index rows;
    Index outputs;
    Index columns;  ///< the outputs and their padding
    BlockRole role;
  };

  Block add_matrix(Index rows, Index outputs, BlockRole role) {
    const Index columns = round_up(outputs, unit_padding);
    matrices += rows * columns;
    return blocks.emplace_back(Block{matrices - rows * columns, rows, outputs, columns, role});
  }
  Index add_biases(Index count) { return std::exchange(biases, biases + count); }
  Index add_statistics(Index count) { return std::exchange(statistics, statistics + count); }

  std::vector<Block> blocks;
  Index matrices = 0;
  Index biases = 0;
  Index statistics = 0;
};

/// A network's numbers in fp32: what is stored, or a gradient.
struct WeightValues {
  WeightValues() = default;
  explicit WeightValues(const WeightLayout& layout)
      : matrices(Vector<float>::Zero(layout.matrices)),
        biases(layout.biases),
        statistics(layout.statistics) {}
  explicit WeightValues(const Archive& stored)
      : matrices(Vector<float>::Map(stored.get<float>("matrices").data(),
                                    std::ssize(stored.get<float>("matrices")))),
        biases(stored.get<float>("biases")),
        statistics(stored.get<float>("statistics")) {}

  Archive archive() const {
    Archive stored;
    stored.put("matrices", std::vector(matrices.data(), matrices.data() + matrices.size()));
    stored.put("biases", biases);
    stored.put("statistics", statistics);
    return stored;
  }

  Vector<float> matrices;
  std::vector<float> biases;
  std::vector<float> statistics;  ///< batch norm's running means and variances
};

/// What a pass reads: the matrices in the precision of the products.
struct WorkingWeights {
  WorkingWeights(const WeightValues& values, Element element)
      : matrices(element, 1, values.matrices.size()), biases(values.biases), statistics(values.statistics) {
    matrices.store(0, {0, values.matrices.size()}, values.matrices.data());
  }

  Factor factor(const WeightLayout::Block& block) const {
    return {matrices.at(0, block.offset), matrices.element(), block.rows, block.columns, block.columns};
  }

  Operand matrices;
  std::vector<float> biases;
  std::vector<float> statistics;
};

}  // namespace pansurv
