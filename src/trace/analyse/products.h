/** Tells apart matrix products that run the same kernel on the same grid, and have no shapes. */
#pragma once

#include "trace/analyse/cost.h"

/**
 * By device event: which of its kernel's products it is, counted from the quickest. It is 0 for all
 * other work. Products that take about the same time get the same number.
 */
uint32_t *number_products(Categorizer *categorizer);
