/*
 * The steps of each stage are fitted to
 *
 *   time = a + b tokens + c context + d requests + e tokens^2 + f tokens context
 *
 * with no coefficient below zero, so that a larger batch never predicts less. The fit minimises the
 * absolute error, by reweighting, so stalls do not pull it up.
 *
 * The switch interval may change a step's time many times over. So each kind of slice has a factor
 * of its own, and a step that is in both gets the larger.
 */
#include "trace/analyse/prediction.h"

#include <math.h>

enum { TERMS = 6, REWEIGHTINGS = 8, DESCENTS = 200 };
enum { IN_OWN_SLICE, IN_SHORT_SLICE, IN_BOTH };

typedef struct {
    float terms[TERMS];
    uint32_t step, place;
    double ns, predicted_ns;
} Point;

typedef VEC(Point) Points;

static double larger(double a, double b) {
    return a > b ? a : b;
}

static Point point_of(const Trace *trace, uint32_t index, int64_t ns, const IntervalSet *slices) {
    const Step *step = &trace->steps.items[index];
    float tokens = (float)greater(0, step->batch.tokens);
    float context = (float)greater(0, step->batch.context_tokens);
    int64_t short_ns = interval_set_overlap(slices, (Interval){step->start, step->end});
    return (Point){
        {1, tokens, context, (float)greater(0, step->requests), tokens * tokens, tokens * context},
        index,
        .place = !short_ns                             ? IN_OWN_SLICE
                 : short_ns == step->end - step->start ? IN_SHORT_SLICE
                                                       : IN_BOTH,
        .ns = (double)greater(1, ns)};
}

/** Least squares without negative coefficients, by coordinate descent on the normal equations. */
static void solve(double products[TERMS][TERMS], const double *targets, double *coefficients) {
    for (int round = 0; round < DESCENTS; round++) {
        for (int i = 0; i < TERMS; i++) {
            double rest = targets[i];
            for (int j = 0; j < TERMS; j++) {
                rest -= j == i ? 0 : products[i][j] * coefficients[j];
            }
            coefficients[i] = products[i][i] > 0 ? larger(0, rest / products[i][i]) : 0;
        }
    }
}

/** The first round weighs by the measured time, which gives long steps little say. */
static double weight_of(const Point *point) {
    if (point->predicted_ns <= 0) {
        return 1 / (point->ns * point->ns);
    }
    double error = larger(fabs(point->ns - point->predicted_ns), point->predicted_ns / 20);
    return 1 / (error * point->predicted_ns);
}

static void fit(Points points) {
    double coefficients[TERMS] = {0};
    for (int round = 0; round < REWEIGHTINGS; round++) {
        double products[TERMS][TERMS] = {0}, targets[TERMS] = {0};
        VEC_EACH (point, points) {
            double weight = weight_of(point);
            for (int i = 0; i < TERMS; i++) {
                targets[i] += weight * point->terms[i] * point->ns;
                for (int j = 0; j < TERMS; j++) {
                    products[i][j] += weight * point->terms[i] * point->terms[j];
                }
            }
        }
        solve(products, targets, coefficients);
        VEC_EACH (point, points) {
            point->predicted_ns = 1;
            for (int i = 0; i < TERMS; i++) {
                point->predicted_ns += coefficients[i] * point->terms[i];
            }
        }
    }
}

/** The median of measured over predicted time, for the steps in one place, or if few, for all. */
static double factor_in(Points points, uint32_t place) {
    static const double UNIT = 1024;
    AUTO_ARENA scratch = {0};
    Numbers there = {0}, all = {0};
    VEC_EACH (point, points) {
        int64_t ratio = (int64_t)(point->ns / point->predicted_ns * UNIT);
        VEC_PUSH(&scratch, all, ratio);
        if (point->place == place) {
            VEC_PUSH(&scratch, there, ratio);
        }
    }
    return (double)median_of(there.count < FEWEST_STEPS_IN_A_SLICE ? all : there) / UNIT;
}

Prediction *predict_steps(Arena *arena, const Profile *profile, const int64_t *times,
                          const IntervalSet *short_slices) {
    const Trace *trace = profile->trace;
    Prediction *predictions = NEW_ARRAY(arena, Prediction, profile->steps.count);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        AUTO_ARENA scratch = {0};
        Points points = {0};
        size_t known = 0;
        for (uint32_t i = 0; i < trace->steps.count; i++) {
            if (step_counts_for(&profile->steps.items[i], stage)) {
                VEC_PUSH(&scratch, points, point_of(trace, i, times[i], short_slices));
                known += trace->steps.items[i].batch.tokens != UNKNOWN;
            }
        }
        bool is_fitted = known >= FEWEST_FITTED_STEPS && known == points.count;
        if (is_fitted) {
            fit(points);
        }
        VEC_EACH (point, points) {
            point->predicted_ns = is_fitted ? point->predicted_ns : 1;
        }
        double factors[] = {factor_in(points, IN_OWN_SLICE), factor_in(points, IN_SHORT_SLICE), 0};
        factors[IN_BOTH] = larger(factors[IN_OWN_SLICE], factors[IN_SHORT_SLICE]);
        VEC_EACH (point, points) {
            double ns = point->predicted_ns * factors[point->place];
            predictions[point->step] =
                (Prediction){ns < (double)INT64_MAX / 4 ? greater(1, (int64_t)ns) : 0, is_fitted};
        }
    }
    return predictions;
}
