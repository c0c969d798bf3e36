// Problems, and the options and plans for them.

#include "c_api/operators.h"
#include "c_api/values.h"
#include "stridon/plan.h"

using namespace stridon;
using namespace stridon::c_api;

struct stridon_problem {
  Problem value;
};

struct stridon_plan {
  Plan value;
};

namespace {

Options& held(stridon_options* options) { return non_null("options", options)->value; }
const Problem& held(const stridon_problem* problem) { return non_null("problem", problem)->value; }
const Plan& held(const stridon_plan* plan) { return non_null("plan", plan)->value; }

std::vector<Layout> layouts_from_c(std::span<const stridon_layout> given) {
  std::vector<Layout> layouts;
  for (const stridon_layout& layout : given) layouts.push_back(from_c(layout));
  return layouts;
}

}  // namespace

stridon_status stridon_options_create(stridon_options** options) {
  return guarded(__func__, [&] { give_handle("options", options, [] { return Options{}; }); });
}

void stridon_options_destroy(stridon_options* options) { delete options; }

stridon_status stridon_options_set_algorithm(stridon_options* options, const char* name) {
  return guarded(__func__, [&] { held(options).algorithm = non_null("name", name); });
}

stridon_status stridon_options_set_max_workspace_bytes(stridon_options* options, size_t bytes) {
  return guarded(__func__, [&] { held(options).max_workspace_bytes = bytes; });
}

stridon_status stridon_options_set_search(stridon_options* options, stridon_search search) {
  return guarded(__func__, [&] {
    held(options).search = enum_from_c<Search::measure, STRIDON_SEARCH_MEASURE>("search", search);
  });
}

stridon_status stridon_options_set_tuning_file(stridon_options* options, const char* path) {
  return guarded(__func__, [&] { held(options).tuning_file = non_null("path", path); });
}

stridon_status stridon_options_set_reproducible(stridon_options* options, bool reproducible) {
  return guarded(__func__, [&] { held(options).reproducible = reproducible; });
}

stridon_status stridon_problem_create(const stridon_operation* operation,
                                      const stridon_layout* inputs, size_t input_count,
                                      const stridon_layout* outputs, size_t output_count,
                                      stridon_problem** problem) {
  return guarded(__func__, [&] {
    give_handle("problem", problem, [&] {
      return Problem(from_c(*non_null("operation", operation)),
                     layouts_from_c(array_at("inputs", inputs, input_count)),
                     layouts_from_c(array_at("outputs", outputs, output_count)));
    });
  });
}

stridon_status stridon_problem_parse(const char* text, stridon_problem** problem) {
  return guarded(__func__, [&] {
    give_handle("problem", problem, [&] { return Problem::parse(non_null("text", text)); });
  });
}

void stridon_problem_destroy(stridon_problem* problem) { delete problem; }

stridon_status stridon_problem_text(const stridon_problem* problem, char** text) {
  return guarded(__func__, [&] { give_text("text", text, held(problem).text()); });
}

stridon_status stridon_problem_operand_counts(const stridon_problem* problem, size_t* inputs,
                                              size_t* outputs) {
  return guarded(__func__, [&] {
    non_null("inputs", inputs);
    non_null("outputs", outputs);
    *inputs = held(problem).inputs().size();
    *outputs = held(problem).outputs().size();
  });
}

stridon_status stridon_problem_input(const stridon_problem* problem, size_t place,
                                     stridon_layout* layout) {
  return guarded(__func__, [&] {
    *non_null("layout", layout) = to_c(entry_at(held(problem).inputs(), place));
  });
}

stridon_status stridon_problem_output(const stridon_problem* problem, size_t place,
                                      stridon_layout* layout) {
  return guarded(__func__, [&] {
    *non_null("layout", layout) = to_c(entry_at(held(problem).outputs(), place));
  });
}

stridon_status stridon_explain(stridon_device device, const stridon_problem* problem,
                               const stridon_options* options, char** text) {
  return guarded(__func__, [&] {
    give_text("text", text, explain(from_c(device), held(problem), from_c(options)).text());
  });
}

stridon_status stridon_plan_create(stridon_device device, const stridon_problem* problem,
                                   const stridon_options* options, stridon_plan** plan) {
  return guarded(__func__, [&] {
    give_handle("plan", plan,
                [&] { return stridon::plan(from_c(device), held(problem), from_c(options)); });
  });
}

void stridon_plan_destroy(stridon_plan* plan) { delete plan; }

stridon_status stridon_plan_explain(const stridon_plan* plan, char** text) {
  return guarded(__func__, [&] { give_text("text", text, held(plan).explain().text()); });
}

stridon_status stridon_plan_workspace_bytes(const stridon_plan* plan, size_t* bytes) {
  return guarded(__func__, [&] { *non_null("bytes", bytes) = held(plan).workspace_bytes(); });
}

stridon_status stridon_plan_pack(const stridon_plan* plan, stridon_stream stream, const void* w,
                                 stridon_plan** packed) {
  return guarded(__func__, [&] {
    give_handle("packed", packed, [&] { return held(plan).pack({stream}, w); });
  });
}

stridon_status stridon_plan_run(const stridon_plan* plan, stridon_stream stream,
                                const void* const* inputs, size_t input_count, void* const* outputs,
                                size_t output_count, void* workspace, size_t workspace_bytes) {
  return guarded(__func__, [&] {
    held(plan).run({stream}, array_at("inputs", inputs, input_count),
                   array_at("outputs", outputs, output_count), {workspace, workspace_bytes});
  });
}
