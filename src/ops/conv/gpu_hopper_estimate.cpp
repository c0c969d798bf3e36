// How long gpu_hopper_kernel.h takes. Each term is the time that one resource is busy. The factors
// were fitted to an H100's times for about 1,300 tiles of 170 problems.

#include "ops/conv/gpu_hopper_tiles.h"
#include "ops/conv/hopper_costs.h"

namespace stridon {
namespace {

constexpr double batch_latency = 220;
constexpr double packing_cycles = 4200;

/// For one job of each of `sharing` blocks on a processor.
double job_cycles(const HopperTiles& tiles, const HopperWork& work, double sharing) {
  const kernel::HopperShape& shape = tiles.shape;
  const Panels& panels = tiles.panels;
  const double groups = shape.crew.multipliers;
  const double own_tiles = shape.own_tiles;
  const double loads = tiles.part_panels() * work.panel_share;
  const double batches = tiles.part_panels() * work.tap_share * tiles.batches();
  const double batch_products = own_tiles * shape.batch_taps() * shape.depth / 16;
  const double reads = tiles.batch_reads();
  const double products = batches * batch_products * groups;
  const double streamed = shape.resident_filter ? 0 : batches * tiles.slot_bytes();

  const double sums = own_tiles * shape.columns / 2;
  const double result_bytes = shape.split ? 4 : 2;
  const double results = 64 * result_bytes * groups * own_tiles *
                         std::min<double>(shape.columns, static_cast<double>(tiles.form.outputs));
  const double gaps = std::clamp(static_cast<double>(work.problem.y.strides[4]), 1.0, 4.0);
  const double piece_bytes = 4 * result_bytes * shape.piece * shape.piece /
                             (shape.channels_last() ? shape.run() : own_tiles * gaps * gaps);
  const double stores = results / piece_bytes;
  const double shuffles = shape.across && shape.channels_last() ? 1 : 0;
  const double finishing = 110 + sums * (1.4 + shape.repairs + shuffles * 2.9 + 3.2 / shape.piece);
  const double epilogue = 2.1 * finishing + 0.83 * stores;

  const double banks =
      products * bank_cycles(shape.columns, panels.conflicts, reads / batch_products) +
      loads * panels.bank_cycles() + streamed / 128 + 4 * groups * sums * shuffles + 1.8 * stores;
  const double issuing =
      2.2 * (groups * (finishing + batches * (20 + 4 * reads + 2 * batch_products)) +
             loads * panels.instructions() / 4);
  // Groups that share a stream of the filter all finish at once.
  const double exposed = (shape.resident_filter || sharing > 1 ? 0.073 : 0.26) * epilogue;
  const double processor =
      soft_max(products * product_cycles(shape.columns), banks, issuing) + exposed;
  const double one_group = epilogue + batches * (batch_latency + 19 * reads +
                                                 batch_products * product_cycles(shape.columns));
  const double cache = loads * panels.cache_cycles() + transfer_cycles(streamed, 2 * shape.depth) +
                       0.96 * transfer_cycles(results, piece_bytes);
  const double streaming =
      shape.resident_filter
          ? 0
          : batches * (44 * shape.batch_taps() + 830.0 / (tiles.filter_slots - 1));
  return soft_max(sharing * processor, one_group, sharing * cache, streaming,
                  loads * panels.loading_cycles(shape.staging_waves()),
                  loads * memory_latency / (tiles.panel_slots - 0.5));
}

}  // namespace

double estimate(const HopperTiles& tiles, const HopperWork& work, const DeviceInfo& device) {
  const kernel::HopperShape& shape = tiles.shape;
  const ConvProblem& problem = work.problem;
  const auto blocks = static_cast<double>(tiles.blocks);
  const double each_processor = std::ceil(blocks / device.processors);
  const double sharing = std::min<double>(tiles.resident_blocks, each_processor);
  const double rounds =
      std::ceil(static_cast<double>(tiles.jobs) / blocks) * std::ceil(each_processor / sharing);
  // A lone round waits for the phase with the most taps.
  const double lagging = 1 + (1 / work.tap_share - 1) * 0.49 / rounds;

  double start =
      launch_cycles + 0.78 * tiles.panels.cache_cycles() +
      0.2 * tiles.panels.loading_cycles(shape.staging_waves()) +
      0.64 * static_cast<double>(std::min<std::int64_t>(tiles.blocks, device.processors));
  if (shape.resident_filter) start += 0.018 * tiles.filter_slots * tiles.slot_bytes();
  if (!problem.constant_filter && !tiles.lines_in(problem)) start += packing_cycles;
  if (shape.split) {
    start += launch_cycles + 19 * tiles.parts +
             0.42 * static_cast<double>(problem.y.elements()) * tiles.parts / device.processors;
  }
  return start + tiles.panels.tiling.edge_cycles / device.processors +
         soft_max(
             rounds * lagging * job_cycles(tiles, work, sharing),
             memory_cycles(problem.operand_bytes() + 2 * (work.phases - 1) * problem.y.elements(),
                           device));
}

}  // namespace stridon
