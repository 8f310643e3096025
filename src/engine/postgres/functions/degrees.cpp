// Trigonometry in degrees. Each result is scaled by one at a known angle, so that those like sind(30) are exact.
#include <cmath>
#include <numbers>

#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

double in_radians(double degrees) { return degrees * (std::numbers::pi / 180); }
double small_sine(double angle) { return std::sin(in_radians(angle)) / std::sin(in_radians(30)) / 2; }
double small_cosine(double angle) {
  return 1 - ((1 - std::cos(in_radians(angle))) / (1 - std::cos(in_radians(60))) / 2);
}

// An angle, as one of 0 to 90 degrees and the signs of its sine and cosine.
struct Angle {
  explicit Angle(double degrees) : size(std::abs(std::fmod(degrees, 360))), sine_sign(degrees < 0 ? -1 : 1) {
    if (std::isinf(degrees)) dialect::fail_range("input is");
    if (size > 180) std::tie(size, sine_sign) = std::pair(360 - size, -sine_sign);
    if (size > 90) std::tie(size, cosine_sign) = std::pair(180 - size, -1);
  }

  [[nodiscard]] double sine() const { return sine_sign * (size <= 30 ? small_sine(size) : small_cosine(90 - size)); }
  [[nodiscard]] double cosine() const {
    return cosine_sign * (size <= 60 ? small_cosine(size) : small_sine(90 - size));
  }

  double size, sine_sign, cosine_sign = 1;
};

// These two take a value of 0 to 1.
double small_arc(double x) { return std::asin(x) / std::asin(0.5) * 30; }
double large_arc(double x) { return x > 1 ? (dialect::fail_range("input is"), x) : std::acos(x) / std::acos(0.5) * 60; }
double arc_sine(double x) { return x <= 0.5 ? small_arc(x) : 90 - large_arc(x); }

}  // namespace

void add_degree_functions(Functions& all) {
  const auto tangent_of = [](double degrees) { return Angle(degrees).sine() / Angle(degrees).cosine(); };
  const auto cotangent_of = [](double degrees) { return Angle(degrees).cosine() / Angle(degrees).sine(); };
  all.add("sind", [](double degrees) { return degrees == 0 ? degrees : Angle(degrees).sine(); });
  all.add("cosd", [](double degrees) { return Angle(degrees).cosine(); });
  // Adding 0 takes the sign from a zero.
  all.add("tand", [=](double degrees) { return (tangent_of(degrees) / tangent_of(45)) + 0.0; });
  all.add("cotd", [=](double degrees) {
    return ((degrees == 0 ? 1 / degrees : cotangent_of(degrees)) / cotangent_of(45)) + 0.0;
  });
  all.add("asind", [](double x) { return x >= 0 ? arc_sine(x) : -arc_sine(-x); });
  all.add("acosd", [](double x) { return x < 0 ? 90 + arc_sine(-x) : x <= 0.5 ? 90 - small_arc(x) : large_arc(x); });
  all.add("atand", [](double x) { return std::atan(x) / std::atan(1.0) * 45; });
  all.add("atan2d", [](double y, double x) { return std::atan2(y, x) / std::atan(1.0) * 45; });
}

}  // namespace lochan::engine::pg
