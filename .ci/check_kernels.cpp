// Compares each kernel of kernels.h with a plain loop, at sizes on both sides of its tiles.
// Outputs are longer than a kernel needs and are compared whole, so a stray write shows.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include "kernels.h"

namespace {

using Doubles = std::vector<double>;
constexpr int PADDING = 3;
const Kernels &kernels = portable_kernels;
std::mt19937 generator;
long n_comparisons = 0;

Doubles draw(ptrdiff_t length, double low = -1, double high = 1) {
    Doubles values(length + PADDING);
    for (double &value : values) value = std::uniform_real_distribution<>(low, high)(generator);
    return values;
}

template <typename Index> std::vector<Index> shuffled(ptrdiff_t length) {
    std::vector<Index> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), generator);
    return order;
}

template <typename T> std::vector<T> draw_as(ptrdiff_t length) {
    Doubles values = draw(length);
    return {values.begin(), values.end()};
}

// Sums in float32 have that type's rounding.
template <typename T = double>
void compare(const char *kernel, const std::vector<T> &actual, const Doubles &expected) {
    const double allowed = sizeof(T) == 4 ? 2e-4 : 1e-9;
    n_comparisons++;
    for (size_t i = 0; i < expected.size(); i++) {
        if (actual[i] == expected[i] || std::abs(actual[i] - expected[i]) < allowed) continue;
        std::printf("%s gave %.17g at %zu, and not %.17g\n", kernel, actual[i], i, expected[i]);
        std::exit(1);
    }
}

template <typename T> struct Matrix {
    std::vector<T> values;
    std::vector<ptrdiff_t> picks;
    Lines lines;

    Matrix(ptrdiff_t count, ptrdiff_t length, bool picked) : picks(shuffled<ptrdiff_t>(count)) {
        ptrdiff_t stride = length + PADDING;
        for (double value : draw(count * stride)) values.push_back(T(value));
        lines = {values.data(), stride, count, length, picked ? picks.data() : nullptr, sizeof(T) == 4};
    }

    double operator()(ptrdiff_t line, ptrdiff_t i) const {
        return values[lines.stride * (lines.picks ? picks[line] : line) + i];
    }
};

void check_vectors(ptrdiff_t length) {
    Doubles x = draw(length), y = draw(length), z = draw(length);
    Doubles sum = y, rotated_x = x, rotated_y = y;
    double x_dot_y = 0, sum_dot_z = 0;
    for (ptrdiff_t i = 0; i < length; i++) {
        x_dot_y += x[i] * y[i];
        sum[i] += 0.3 * x[i];
        sum_dot_z += sum[i] * z[i];
        rotated_x[i] = 0.6 * x[i] + 0.8 * y[i];
        rotated_y[i] = 0.6 * y[i] - 0.8 * x[i];
    }
    compare("dot", {kernels.dot(length, x.data(), y.data())}, {x_dot_y});

    Doubles out = y;
    kernels.axpy(length, 0.3, x.data(), out.data());
    compare("axpy", out, sum);

    out = y;
    compare("axpy_dot", {kernels.axpy_dot(length, 0.3, x.data(), out.data(), z.data())}, {sum_dot_z});
    compare("axpy_dot", out, sum);

    kernels.rotate(length, 0.6, 0.8, x.data(), y.data());
    compare("rotate", x, rotated_x);
    compare("rotate", y, rotated_y);
}

void check_narrow(ptrdiff_t length) {
    Matrix<float> x(2, length, false);
    const float *first = x.values.data(), *second = first + x.lines.stride;
    Doubles y = draw(length), sum = y, added = y, gram(4), want_gram(4);
    double x_dot_y = 0, sum_dot_z = 0;
    for (ptrdiff_t i = 0; i < length; i++) {
        x_dot_y += x(0, i) * y[i];
        sum[i] += 0.3 * x(0, i);
        sum_dot_z += sum[i] * x(1, i);
        for (int at = 0; at < 4; at++) want_gram[at] += x(at / 2, i) * x(at % 2, i);
    }
    compare("narrow_dot", {kernels.narrow_dot(length, first, y.data())}, {x_dot_y});
    kernels.narrow_axpy(length, 0.3, first, added.data());
    compare("narrow_axpy", added, sum);
    compare("narrow_axpy_dot", {kernels.narrow_axpy_dot(length, 0.3, first, y.data(), second)}, {sum_dot_z});
    compare("narrow_axpy_dot", y, sum);
    kernels.dots(x.lines, nullptr, x.lines, gram.data(), 2);
    compare("dots of float32 vectors", gram, want_gram);
}

void check_limits(ptrdiff_t length) {
    Doubles x = draw(length), up = draw(length, 0.5, 2), down = draw(length, 0.5, 2);
    up[length / 2] = down[length / 3] = HUGE_VAL;
    Doubles out = draw(length, 0, 1), ratios = out;
    double least = HUGE_VAL;
    for (ptrdiff_t i = 0; i < length; i++) {
        least = std::min({least, 0.7 * up[i] - x[i], 0.7 * down[i] + x[i]});
        ratios[i] = std::max({ratios[i], x[i] / (0.7 * up[i]), -x[i] / (0.7 * down[i])});
    }
    compare("least_slack", {kernels.least_slack(length, x.data(), 0.7, up.data(), down.data())}, {least});
    kernels.raise_ratios(length, x.data(), 0.7, up.data(), down.data(), out.data());
    compare("raise_ratios", out, ratios);
}

void check_sparse(ptrdiff_t n_entries) {
    Doubles values = draw(n_entries);
    std::vector<int32_t> rows = shuffled<int32_t>(2 * n_entries);
    for (ptrdiff_t width : {1, 4, 8, 16}) {
        Doubles table = draw(rows.size() * width), out = draw(width), expected = out;
        for (ptrdiff_t v = 0; v < width; v++) {
            expected[v] = 0;
            for (ptrdiff_t e = 0; e < n_entries; e++)
                expected[v] += (values[e] - 0.2) * table[rows[e] * width + v];
        }
        kernels.sparse_dots(n_entries, values.data(), rows.data(), 0.2, table.data(), width, out.data());
        compare("sparse_dots", out, expected);
    }
    Doubles out = draw(rows.size()), expected = out;
    for (ptrdiff_t e = 0; e < n_entries; e++) expected[rows[e]] += 0.3 * values[e];
    kernels.sparse_axpy(n_entries, values.data(), rows.data(), 0.3, out.data());
    compare("sparse_axpy", out, expected);
}

template <typename T> void check_dots(const Matrix<T> &x, ptrdiff_t n_vectors, bool shifted) {
    ptrdiff_t count = x.lines.count, length = x.lines.length, stride = count + PADDING;
    Matrix<double> vectors(n_vectors, length, x.lines.picks);
    Doubles shift = draw(count), out = draw(n_vectors * stride), expected = out;
    for (ptrdiff_t v = 0; v < n_vectors; v++)
        for (ptrdiff_t l = 0; l < count; l++)
            for (ptrdiff_t i = 0; i < length; i++)
                expected[v * stride + l] += (x(l, i) - shifted * shift[l]) * vectors(v, i);
    kernels.dots(x.lines, shifted ? shift.data() : nullptr, vectors.lines, out.data(), stride);
    compare("dots", out, expected);
}

template <typename T> void check_combine(const Matrix<T> &x, ptrdiff_t n_vectors, bool shifted) {
    ptrdiff_t count = x.lines.count, length = x.lines.length, stride = length + PADDING;
    Matrix<double> vectors(n_vectors, count, x.lines.picks);
    Doubles shift = draw(length), out = draw(n_vectors * stride), expected = out;
    for (ptrdiff_t v = 0; v < n_vectors; v++)
        for (ptrdiff_t l = 0; l < count; l++)
            for (ptrdiff_t i = 0; i < length; i++)
                expected[v * stride + i] -= (x(l, i) - shifted * shift[i]) * vectors(v, l);
    kernels.combine(x.lines, shifted ? shift.data() : nullptr, vectors.lines, -1, out.data(), stride);
    compare("combine", out, expected);
}

template <typename T> void check_summary(const Matrix<T> &x, bool by_rows) {
    ptrdiff_t n_rows = x.lines.length, n_columns = x.lines.count;
    if (by_rows) std::swap(n_rows, n_columns);
    ptrdiff_t stride = n_columns + PADDING;
    Doubles shift = draw(n_columns), weights = draw(n_rows, 0, 1), target = draw(n_rows);
    Doubles out = draw(3 * stride), expected = out;
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        for (ptrdiff_t j = 0; j < n_columns; j++) {
            double deviation = (by_rows ? x(i, j) : x(j, i)) - shift[j];
            expected[j] += weights[i] * deviation;
            expected[j + stride] += weights[i] * deviation * deviation;
            expected[j + 2 * stride] += weights[i] * deviation * target[i];
        }
    }
    auto summarise = by_rows ? kernels.summarise_rows : kernels.summarise_columns;
    summarise(x.lines, shift.data(), weights.data(), target.data(), out.data(), stride);
    compare(by_rows ? "summarise_rows" : "summarise_columns", out, expected);
}

template <typename T> void check_matrix(ptrdiff_t count, ptrdiff_t length, bool picked) {
    Matrix<T> x(count, length, picked);
    for (bool by_rows : {false, true}) check_summary(x, by_rows);
    for (ptrdiff_t n_vectors : {1, 2, 3, 4, 7, 33}) {
        for (bool shifted : {false, true}) {
            check_dots(x, n_vectors, shifted);
            check_combine(x, n_vectors, shifted);
        }
    }
}

// `value` gives the number that the code at a position stands for.
template <typename Value> void check_coded(ptrdiff_t length, const void *codes, int type, Value value) {
    Doubles weights = draw(length), y = draw(length);
    for (const double *given : {static_cast<const double *>(nullptr), static_cast<const double *>(weights.data())}) {
        Coded line{codes, type, 0.7, 0.4, given};
        Doubles added = y, decoded = y, want_added = y, want_decoded = y;
        double product = 0;
        for (ptrdiff_t i = 0; i < length; i++) {
            double x = (value(i) - 0.4) * (given ? given[i] : 1);
            product += x * y[i], want_added[i] += 0.3 * x, want_decoded[i] = 0.3 * x;
        }
        kernels.coded_axpy(length, 0.3, line, added.data());
        kernels.decode(length, 0.3, line, decoded.data());
        compare("coded_dot", {kernels.coded_dot(length, line, y.data())}, {product});
        compare("coded_axpy", added, want_added);
        compare("decode", decoded, want_decoded);
    }
}

template <typename T> void check_numbers(ptrdiff_t length, int type) {
    std::vector<T> codes(length);
    for (T &code : codes) code = T(int16_t(generator()));
    check_coded(length, codes.data(), type, [&](ptrdiff_t i) { return double(codes[i]); });
}

void check_calls(ptrdiff_t length) {
    std::vector<uint8_t> bytes((length + 3) / 4);
    for (uint8_t &byte : bytes) byte = uint8_t(generator());
    const double table[] = {2, 0.7, 1, 0};
    auto value = [&](ptrdiff_t i) { return table[bytes[i / 4] >> 2 * (i % 4) & 3]; };
    check_coded(length, bytes.data(), CODED_PLINK, value);
    double total = 0, count = 0;
    for (ptrdiff_t i = 0; i < length; i++)
        if (value(i) != 0.7) total += value(i), count++;
    compare("mean_call", {kernels.mean_call(length, bytes.data())}, {count ? total / count : 0});
}

void check_singles(ptrdiff_t count, ptrdiff_t length, bool picked) {
    Matrix<float> x(count, length, picked);
    for (ptrdiff_t n_vectors : {1, 2, 3, 4, 7, 33}) {
        Matrix<float> vectors(n_vectors, length, picked), weights(n_vectors, count, picked);
        auto dots = draw_as<float>(n_vectors * count), mixes = draw_as<float>(n_vectors * length);
        Doubles want_dots(dots.begin(), dots.end()), want_mixes(mixes.begin(), mixes.end());
        for (ptrdiff_t v = 0; v < n_vectors; v++) {
            for (ptrdiff_t l = 0; l < count; l++) {
                for (ptrdiff_t i = 0; i < length; i++) {
                    want_dots[v * count + l] += x(l, i) * vectors(v, i);
                    want_mixes[v * length + i] += x(l, i) * weights(v, l);
                }
            }
        }
        kernels.single_dots(x.lines, vectors.lines, dots.data(), count);
        kernels.single_combine(x.lines, weights.lines, mixes.data(), length);
        compare("single_dots", dots, want_dots);
        compare("single_combine", mixes, want_mixes);
    }
}

// The flag says both whether the lines are picked, and whether the shift runs along them.
template <typename T> void check_fixed(ptrdiff_t count, ptrdiff_t length, bool flag) {
    Matrix<T> x(count, length, flag);
    Doubles shift = draw_as<double>(flag ? length : count), factors = draw_as<double>(length), units(count);
    std::vector<int16_t> fixed(count * length);
    kernels.to_fixed(x.lines, shift.data(), flag, factors.data(), fixed.data(), length, units.data());
    Doubles want_fixed;
    for (ptrdiff_t l = 0; l < count; l++) {
        Doubles values;
        double largest = 0;
        for (ptrdiff_t i = 0; i < length; i++) values.push_back((x(l, i) - shift[flag ? i : l]) * factors[i]);
        for (double value : values) largest = std::max(largest, std::abs(value));
        for (double value : values) want_fixed.push_back(std::round(value / largest * LARGEST_FIXED));
        compare("to_fixed, unit", {units[l] * LARGEST_FIXED}, {largest});
    }
    compare("to_fixed", Doubles(fixed.begin(), fixed.end()), want_fixed);

    for (int16_t &value : fixed) value /= 4096;  // The sums are then as small as those of the other checks.
    const Lines lines{fixed.data(), length, count, length, nullptr, false};
    for (ptrdiff_t n_vectors : {1, 3, 5}) {
        Matrix<float> vectors(n_vectors, length, false), weights(n_vectors, count, false);
        std::vector<float> dots(n_vectors * count), mixes(n_vectors * length);
        Doubles want_dots(dots.size()), want_mixes(mixes.size());
        for (ptrdiff_t v = 0; v < n_vectors; v++) {
            for (ptrdiff_t l = 0; l < count; l++) {
                for (ptrdiff_t i = 0; i < length; i++) {
                    want_dots[v * count + l] += fixed[l * length + i] * vectors(v, i);
                    want_mixes[v * length + i] += fixed[l * length + i] * weights(v, l);
                }
            }
        }
        kernels.fixed_dots(lines, vectors.lines, dots.data(), count);
        kernels.fixed_combine(lines, weights.lines, mixes.data(), length);
        compare("fixed_dots", dots, want_dots);
        compare("fixed_combine", mixes, want_mixes);
    }
}

template <typename T> void check_squares(ptrdiff_t depth, ptrdiff_t height, ptrdiff_t width) {
    Matrix<T> left(depth, height, false), right(depth, width, false);
    auto out = draw_as<T>(height * width), upper = out, turned = draw_as<T>(width * depth);
    Doubles expected(out.begin(), out.end()), want_turned(turned.begin(), turned.end());
    for (ptrdiff_t d = 0; d < depth; d++) {
        for (ptrdiff_t j = 0; j < width; j++) {
            want_turned[j * depth + d] = right(d, j);
            for (ptrdiff_t i = 0; i < height; i++) expected[i * width + j] -= left(d, i) * right(d, j);
        }
    }
    kernels.turn(right.lines, turned.data(), depth);
    compare("turn", turned, want_turned);
    kernels.outer_products(left.lines, right.lines, -1, false, out.data(), width);
    compare("outer_products", out, expected);
    kernels.outer_products(left.lines, right.lines, -1, true, upper.data(), width);
    for (ptrdiff_t i = 0; i < height; i++)  // What lies below the diagonal may be anything.
        for (ptrdiff_t j = 0; j < std::min(i, width); j++) expected[i * width + j] = upper[i * width + j];
    compare("outer_products, upper", upper, expected);
}

template <typename T> void check_sparse_rows(ptrdiff_t n_classes, ptrdiff_t step) {
    const ptrdiff_t n_columns = 11;
    const std::vector<ptrdiff_t> picks = {0, 1, 3, 6, 10};
    std::vector<ptrdiff_t> starts = {0};
    std::vector<int32_t> columns;
    for (ptrdiff_t row = 0; row < n_columns; row++) {  // Each row has one more entry than the last.
        std::vector<int32_t> order = shuffled<int32_t>(n_columns);
        columns.insert(columns.end(), order.begin(), order.begin() + row);
        starts.push_back(columns.size());
    }
    Doubles values = draw(columns.size());
    SparseRows rows{values.data(), columns.data(), starts.data(), picks.data(), ptrdiff_t(picks.size())};
    Matrix<T> table(n_classes, rows.count, false);
    auto coef = draw_as<T>(n_columns * step), sums = coef, squares = coef;
    Doubles want_table(table.values.begin(), table.values.end());
    Doubles want_sums(coef.begin(), coef.end()), want_squares = want_sums;
    for (ptrdiff_t i = 0; i < rows.count; i++) {
        for (ptrdiff_t e = starts[picks[i]]; e < starts[picks[i] + 1]; e++) {
            for (ptrdiff_t k = 0; k < n_classes; k++) {
                ptrdiff_t at = columns[e] * step + k;
                want_table[k * table.lines.stride + i] += values[e] * coef[at];
                want_sums[at] += values[e] * table(k, i);
                want_squares[at] += values[e] * values[e] * table(k, i);
            }
        }
    }
    kernels.rows_add(rows, table.lines, false, sums.data(), step);
    compare("rows_add", sums, want_sums);
    if (step > 1) {
        kernels.rows_add(rows, table.lines, true, squares.data(), step);
        compare("rows_add, of squares", squares, want_squares);
    }
    kernels.rows_times(rows, coef.data(), step, table.lines);
    compare("rows_times", table.values, want_table);
}

void check_binomial(ptrdiff_t length) {
    Doubles predictors = draw(length, -8, 8), weights = draw(length, 0, 1), y(length);
    Doubles powers = draw(length), residuals = powers, curvatures = powers;
    Doubles want_powers = powers, want_residuals = powers, want_curvatures = powers;
    double loss = 0;
    for (ptrdiff_t i = 0; i < length; i++) {
        double chance = 1 / (1 + std::exp(-predictors[i]));
        y[i] = generator() % 2;
        want_powers[i] = std::exp(-0.5 * predictors[i]);
        want_residuals[i] = y[i] - chance;
        want_curvatures[i] = chance * (1 - chance);
        loss -= weights[i] * std::log(y[i] ? chance : 1 - chance);
    }
    kernels.exponentials(length, predictors.data(), -0.5, powers.data());
    compare("exponentials", powers, want_powers);
    double total =
        kernels.binomial(length, predictors.data(), y.data(), weights.data(), residuals.data(), curvatures.data());
    compare("binomial", {total}, {loss});
    compare("binomial's residuals", residuals, want_residuals);
    compare("binomial's curvatures", curvatures, want_curvatures);
}

template <typename T> void check_softmax(ptrdiff_t n_classes, ptrdiff_t count) {
    Matrix<T> table(n_classes, count, false);
    std::vector<int32_t> classes(count);
    Doubles weights = draw(count, 0, 1.0 / count), factors = draw(count), misses = draw(count), traces = misses;
    Doubles want_table(table.values.begin(), table.values.end()), want_misses = misses, want_traces = misses;
    double loss = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        double sum = 0;
        classes[i] = generator() % n_classes;
        for (ptrdiff_t k = 0; k < n_classes; k++) sum += std::exp(table(k, i));
        want_traces[i] = 1;
        for (ptrdiff_t k = 0; k < n_classes; k++) {
            double chance = std::exp(table(k, i)) / sum;
            want_table[k * table.lines.stride + i] = chance * factors[i];
            want_traces[i] -= chance * chance;
        }
        want_misses[i] = 1 - std::exp(table(classes[i], i)) / sum;
        loss += weights[i] * (std::log(sum) - table(classes[i], i));
    }
    double total = kernels.softmax({table.values.data(), sizeof(T) == 4, table.lines.stride, n_classes, count,
                                    classes.data(), weights.data(), factors.data(), misses.data(), traces.data()});
    compare<T>("softmax", {T(total)}, {loss});
    compare("softmax's table", table.values, want_table);
    compare<T>("softmax's misses", {misses.begin(), misses.end()}, want_misses);
    compare<T>("softmax's traces", {traces.begin(), traces.end()}, want_traces);
}

template <typename T> void check_in_one_type() {
    for (ptrdiff_t size : {1, 2, 5, 16, 23, 131}) {
        for (ptrdiff_t other : {2, 7, 19}) {
            check_squares<T>(other, size, size);
            check_squares<T>(size, other, size);
            check_softmax<T>(other, size);
        }
    }
    for (ptrdiff_t n_classes : {1, 3, 8, 11, 15, 30})
        check_sparse_rows<T>(n_classes, n_classes == 1 ? 1 : (n_classes + 3) / 4 * 4);
}

}  // namespace

int main() {
    static_assert(sizeof(Kernels) == 31 * sizeof(void (*)()), "A new kernel needs a check here");
    for (ptrdiff_t length = 0; length < 70; length++) {
        check_vectors(length);
        check_narrow(length);
        check_limits(length);
        check_sparse(length);
        check_numbers<double>(length, CODED_FLOAT64);
        check_numbers<int8_t>(length, CODED_INT8);
        check_numbers<uint8_t>(length, CODED_UINT8);
        check_numbers<int16_t>(length, CODED_INT16);
        check_calls(length);
        check_binomial(3 * length);
    }
    for (ptrdiff_t count : {1, 2, 7, 19}) {
        for (ptrdiff_t length : {1, 2, 3, 7, 16, 51, 1031}) {
            for (bool picked : {false, true}) {
                check_matrix<float>(count, length, picked);
                check_matrix<double>(count, length, picked);
                check_singles(count, length, picked);
                check_fixed<float>(count, length, picked);
                check_fixed<double>(count, length, picked);
            }
        }
    }
    check_matrix<double>(2, 24601, false);  // longer than any chunk
    check_in_one_type<float>();
    check_in_one_type<double>();
    std::printf("All %ld comparisons agree.\n", n_comparisons);
}
