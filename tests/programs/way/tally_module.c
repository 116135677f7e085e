// A Python extension that counts words. It takes an option that may be absent.
#include <Python.h>

typedef struct {
    PyObject_HEAD PyObject *counts, *stop_words;
} Tally;

static int tally_init(Tally *self, PyObject *args, PyObject *keywords)
{
    PyObject *options;
    if (!PyArg_ParseTuple(args, "O!", &PyDict_Type, &options))
        return -1;
    self->counts = PyDict_New();
    self->stop_words = PyDict_GetItemString(options, "stop_words"); // FAULT
    Py_XINCREF(self->stop_words);
    return self->counts ? 0 : -1;
}

static PyObject *tally_add(Tally *self, PyObject *word)
{
    int is_dull = PySequence_Contains(self->stop_words, word);
    if (is_dull < 0)
        return NULL;
    PyObject *before = PyDict_GetItem(self->counts, word);
    PyObject *after = PyLong_FromLong((before ? PyLong_AsLong(before) : 0) + !is_dull);
    if (after && PyDict_SetItem(self->counts, word, after) < 0)
        Py_CLEAR(after);
    return after;
}

static PyMethodDef methods[] = {{"add", (PyCFunction)tally_add, METH_O}, {0}};
static PyType_Slot slots[] = {{Py_tp_init, tally_init}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {"tally.Tally", sizeof(Tally), 0, Py_TPFLAGS_DEFAULT, slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tally"};

PyMODINIT_FUNC PyInit_tally(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddObject(module, "Tally", PyType_FromSpec(&spec)) < 0)
        Py_CLEAR(module);
    return module;
}
