/* The functions of plain.py, which says what they do. Each hands it the cases that are unusual, or large. */

#define PY_SSIZE_T_CLEAN
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <Python.h>
#include <math.h>
#include <numpy/arrayobject.h>

#define VERSION 1
#define PRIOR_COUNT 1e-20
#define RESOLUTION 1e-5
#define ENDLESS 1e30
#define MOST_UNITS 512
#define MOST_PRODUCTS 70000  /* from here on, NumPy's BLAS makes up for its calls */
#define BLOCK 32             /* sums that stay in registers */
enum { LINEAR, RELU, TANH };

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif

#define KERNEL(name) static PyObject *name(PyObject *module, PyObject *const *args, Py_ssize_t given)
#define LEAVE_TO_NUMPY() return in_numpy(__func__, args, given)

static PyObject *plain;

static PyObject *in_numpy(const char *name, PyObject *const *args, Py_ssize_t given) {
    PyObject *function = PyObject_GetAttrString(plain, name);
    PyObject *result = function ? PyObject_Vectorcall(function, args, given, NULL) : NULL;
    Py_XDECREF(function);
    return result;
}

/* A view of a contiguous array of float32 or float64, or of one Python float. */
typedef struct {
    const void *data;
    const npy_intp *shape;
    npy_intp size;
    int ndim, is_double;
} Numbers;

static int view(PyObject *object, Numbers *numbers) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (PyFloat_Check(object)) {
        *numbers = (Numbers){&((PyFloatObject *)object)->ob_fval, NULL, 1, 0, 1};
        return 1;
    }
    if (!PyArray_CheckExact(object) || !PyArray_ISCARRAY_RO(array)) return 0;
    int type = PyArray_TYPE(array);
    *numbers = (Numbers){PyArray_DATA(array), PyArray_DIMS(array), PyArray_SIZE(array), PyArray_NDIM(array),
                         type == NPY_DOUBLE};
    return type == NPY_DOUBLE || type == NPY_FLOAT;
}

static int number(PyObject *object, double *value) {
    *value = PyFloat_AsDouble(object);
    if (*value != -1 || !PyErr_Occurred()) return 1;
    PyErr_Clear();
    return 0;
}

static inline double at(Numbers numbers, npy_intp index) {
    return numbers.is_double ? ((const double *)numbers.data)[index] : ((const float *)numbers.data)[index];
}

static int ends_in_shape(Numbers whole, Numbers part) {
    int leading = whole.ndim - part.ndim;
    for (int axis = 0; leading >= 0 && axis < part.ndim; axis++)
        if (whole.shape[leading + axis] != part.shape[axis]) return 0;
    return leading >= 0;
}

/* Values, and then statistics of float64 that have the shape of their last axes. */
static int view_with_moments(PyObject *const *args, Numbers *values, Numbers *mean, Numbers *var) {
    return view(args[0], values) && view(args[1], mean) && view(args[2], var) && values->ndim && values->size &&
           mean->is_double && var->is_double && var->ndim == mean->ndim && ends_in_shape(*var, *mean) &&
           ends_in_shape(*values, *mean);
}

static PyObject *array_like(Numbers numbers, int type) { return PyArray_SimpleNew(numbers.ndim, numbers.shape, type); }

static void *data_of(PyObject *array) { return PyArray_DATA((PyArrayObject *)array); }

KERNEL(moments_with) {
    Numbers rows, mean, var;
    double count;
    if (given != 4 || !view_with_moments(args, &rows, &mean, &var) || rows.ndim != mean.ndim + 1 ||
        !number(args[3], &count))
        LEAVE_TO_NUMPY();
    PyObject *new_mean = array_like(mean, NPY_DOUBLE), *new_var = array_like(var, NPY_DOUBLE);
    if (!new_mean || !new_var) return Py_BuildValue("NN", new_mean, new_var); /* frees one, and raises */
    npy_intp added = rows.shape[0], width = mean.size;
    double *means = data_of(new_mean), *vars = data_of(new_var);
    double total = count + added, old_share = count / total, new_share = added / total;
    for (npy_intp column = 0; column < width; column++) {
        double sum = 0, squares = 0;
        for (npy_intp row = 0; row < added; row++) sum += at(rows, row * width + column);
        double own_mean = sum / added, delta = own_mean - at(mean, column);
        if (added == 1) {
            means[column] = at(mean, column) + delta / total;
            vars[column] = (at(var, column) + delta * (delta / total)) * old_share;
            continue;
        }
        for (npy_intp row = 0; row < added; row++) {
            double offset = at(rows, row * width + column) - own_mean;
            squares += offset * offset;
        }
        means[column] = at(mean, column) + delta * new_share;
        vars[column] = at(var, column) * old_share + (squares / added + delta * delta * old_share) * new_share;
    }
    return Py_BuildValue("NNd", PyArray_Return((PyArrayObject *)new_mean), PyArray_Return((PyArrayObject *)new_var),
                         total);
}

KERNEL(standardized) {
    Numbers values, mean, var;
    double epsilon, bound;
    if (given != 6 || !view_with_moments(args, &values, &mean, &var) || !mean.ndim || mean.size > MOST_UNITS ||
        !number(args[3], &epsilon) || !number(args[4], &bound) || !PyBool_Check(args[5]))
        LEAVE_TO_NUMPY();
    PyObject *result = array_like(values, NPY_FLOAT);
    if (!result) return NULL;
    const double *means = mean.data, *vars = var.data;
    double deviations[MOST_UNITS];
    for (npy_intp column = 0; column < mean.size; column++) {
        int counts = args[5] == Py_True || vars[column] > 10 * PRIOR_COUNT * (1 + means[column] * means[column]);
        deviations[column] = counts ? hypot(sqrt(vars[column] + epsilon), RESOLUTION * means[column]) : ENDLESS;
    }
    float *out = data_of(result);
    for (npy_intp start = 0; start < values.size; start += mean.size)
        for (npy_intp column = 0; column < mean.size; column++) {
            double standard = (at(values, start + column) - means[column]) / deviations[column];
            standard = standard < -bound ? -bound : standard; /* a NaN stays one */
            out[start + column] = (float)(standard > bound ? bound : standard);
        }
    return result;
}

KERNEL(discounted) {
    Numbers returns, rewards;
    double gamma, largest;
    if (given != 4 || !view(args[0], &returns) || !number(args[1], &gamma) || !view(args[2], &rewards) ||
        !number(args[3], &largest) || !returns.is_double || returns.ndim != 1 || rewards.ndim != 1 ||
        returns.size != rewards.size)
        LEAVE_TO_NUMPY();
    PyObject *result = array_like(returns, NPY_DOUBLE);
    for (npy_intp env = 0; result && env < returns.size; env++) {
        ((double *)data_of(result))[env] = at(returns, env) * gamma + at(rewards, env);
        if (fabs(at(rewards, env)) > largest) largest = fabs(at(rewards, env));
    }
    return Py_BuildValue("Nd", result, largest);
}

KERNEL(are_finite) {
    Numbers both[2];
    if (given != 2 || !view(args[0], both) || !view(args[1], both + 1) || both[0].size + both[1].size > 4096)
        LEAVE_TO_NUMPY();
    for (int which = 0; which < 2; which++)
        for (npy_intp index = 0; index < both[which].size; index++)
            if (!isfinite(at(both[which], index))) Py_RETURN_FALSE;
    Py_RETURN_TRUE;
}

/* Lambert's continued fraction, cut off after 13 terms: within 4e-7. Unlike tanhf it can be vectorised. */
static inline float tangent(float x) {
    x = x < -9.5f ? -9.5f : x;
    x = x > 9.5f ? 9.5f : x;
    float s = x * x;
    float above = 1 + s * (0.146666667f + s * (5.2173913e-3f + s * (6.6252588e-5f +
                      s * (3.22868363e-7f + s * (5.17970635e-10f + s * 1.26488556e-13f)))));
    float below = 1 + s * (0.48f + s * (3.1884058e-2f + s * (6.6252588e-4f +
                      s * (5.23046747e-6f + s * (1.51938053e-8f + s * 1.15104586e-11f)))));
    float y = x * above / below;
    y = y < -1 ? -1 : y;
    return y > 1 ? 1 : y;
}

typedef struct {
    const float *kernel, *bias;
    npy_intp inputs, units;
    long activation;
} Layer;

WIDE_VECTORS static void apply(Layer layer, const float *restrict x, float *restrict y) {
    npy_intp unit = 0;
    for (; unit + BLOCK <= layer.units; unit += BLOCK) {
        float sums[BLOCK] = {0};
        for (npy_intp input = 0; input < layer.inputs; input++)
            for (int k = 0; k < BLOCK; k++) sums[k] += x[input] * layer.kernel[input * layer.units + unit + k];
        for (int k = 0; k < BLOCK; k++) y[unit + k] = sums[k] + layer.bias[unit + k];
    }
    for (; unit < layer.units; unit++) {
        float sum = 0;
        for (npy_intp input = 0; input < layer.inputs; input++)
            sum += x[input] * layer.kernel[input * layer.units + unit];
        y[unit] = sum + layer.bias[unit];
    }
    if (layer.activation == TANH)
        for (unit = 0; unit < layer.units; unit++) y[unit] = tangent(y[unit]);
    if (layer.activation == RELU)
        for (unit = 0; unit < layer.units; unit++) y[unit] = y[unit] < 0 ? 0 : y[unit];
}

static int view_layer(PyObject *parts, npy_intp inputs, Layer *layer) {
    Numbers kernel, bias;
    double activation;
    if (!PyTuple_Check(parts) || PyTuple_GET_SIZE(parts) != 3 || !view(PyTuple_GET_ITEM(parts, 0), &kernel) ||
        !view(PyTuple_GET_ITEM(parts, 1), &bias) || !number(PyTuple_GET_ITEM(parts, 2), &activation) ||
        kernel.is_double || bias.is_double || kernel.ndim != 2)
        return 0;
    *layer = (Layer){kernel.data, bias.data, inputs, kernel.shape[1], (long)activation};
    return kernel.shape[0] == inputs && bias.size == layer->units && layer->units <= MOST_UNITS;
}

KERNEL(dense_chain) {
    enum { MOST_LAYERS = 8 };
    Numbers x;
    Layer layers[MOST_LAYERS];
    Py_ssize_t depth = given == 2 && PyTuple_Check(args[0]) ? PyTuple_GET_SIZE(args[0]) : 0;
    if (!depth || depth > MOST_LAYERS || !view(args[1], &x) || x.is_double || x.ndim != 2) LEAVE_TO_NUMPY();
    npy_intp rows = x.shape[0], width = x.shape[1], products = 0;
    for (Py_ssize_t index = 0; index < depth; index++) {
        if (!view_layer(PyTuple_GET_ITEM(args[0], index), width, layers + index)) LEAVE_TO_NUMPY();
        products += rows * width * layers[index].units;
        width = layers[index].units;
    }
    if (products > MOST_PRODUCTS) LEAVE_TO_NUMPY();
    PyObject *result = PyArray_SimpleNew(2, ((npy_intp[]){rows, width}), NPY_FLOAT);
    float hidden[2][MOST_UNITS];
    for (npy_intp row = 0; result && row < rows; row++) {
        const float *input = (const float *)x.data + row * x.shape[1];
        for (Py_ssize_t index = 0; index < depth; index++) {
            float *output = index + 1 < depth ? hidden[index % 2] : (float *)data_of(result) + row * width;
            apply(layers[index], input, output);
            input = output;
        }
    }
    return result;
}

#define ENTRY(name) {#name, (PyCFunction)(void (*)(void))name, METH_FASTCALL, NULL}
static PyMethodDef functions[] = {ENTRY(moments_with), ENTRY(standardized), ENTRY(discounted),
                                  ENTRY(are_finite),   ENTRY(dense_chain),  {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "baselines._kernels.compiled", NULL, -1, functions};

PyMODINIT_FUNC PyInit_compiled(void) {
    import_array();
    plain = PyImport_ImportModule("baselines._kernels.plain");
    PyObject *module = plain ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddIntConstant(module, "VERSION", VERSION) < 0) Py_CLEAR(module);
    return module;
}
