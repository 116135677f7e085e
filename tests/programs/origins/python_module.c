// An extension of Python with three bugs, each brought out by its own script.
#include <Python.h>

struct codec {
    char name[16];
    Py_ssize_t (*measure)(PyObject *);
};

static struct codec codec = {"plain", PyObject_Size};
static PyObject *options[4];
static long *scores;

static PyObject *configure(PyObject *self, PyObject *settings)
{
    options[0] = PyDict_GetItemString(settings, "width");
    options[1] = PyDict_GetItemString(settings, "colour"); // origin: lookup
    Py_RETURN_NONE;
}

static PyObject *describe(PyObject *self, PyObject *unused)
{
    PyObject *pair = PyTuple_New(2);
    for (int i = 0; i < 2; i++) {
        Py_XINCREF(options[i]);
        PyTuple_SET_ITEM(pair, i, options[i]);
    }
    return pair;
}

static PyObject *rename_codec(PyObject *self, PyObject *name)
{
    strcpy(codec.name, PyUnicode_AsUTF8(name)); // origin: name
    Py_RETURN_NONE;
}

static PyObject *measure(PyObject *self, PyObject *object)
{
    return PyLong_FromSsize_t(codec.measure(object));
}

static PyObject *open_scores(PyObject *self, PyObject *unused)
{
    scores = calloc(1 << 20, sizeof *scores);
    Py_RETURN_NONE;
}

static PyObject *close_scores(PyObject *self, PyObject *unused)
{
    free(scores); // origin: closed
    Py_RETURN_NONE;
}

static PyObject *score(PyObject *self, PyObject *index)
{
    return PyLong_FromLong(++scores[PyLong_AsLong(index)]);
}

static PyMethodDef methods[] = {
    {"configure", configure, METH_O},   {"describe", describe, METH_NOARGS},
    {"rename", rename_codec, METH_O},   {"measure", measure, METH_O},
    {"open", open_scores, METH_NOARGS}, {"close", close_scores, METH_NOARGS},
    {"score", score, METH_O},           {0},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "planted", NULL, -1, methods};

PyMODINIT_FUNC PyInit_planted(void)
{
    return PyModule_Create(&module);
}
