// A network with one float input and one float output, whatever runs it.
#pragma once

namespace hazardctl {

class Inference {
 public:
  virtual ~Inference() = default;

  // Reads input_size() floats and writes output_size(). On failure returns false and leaves `output` as it was.
  virtual bool run(const float* input, float* output) noexcept = 0;

  virtual int input_size() const = 0;
  virtual int output_size() const = 0;
};

}  // namespace hazardctl
