// An extension whose exit handler uses Python, or with FAIL set, dies in it for another reason.
#include <Python.h>

static PyObject *cache;

static void drop_cache(void)
{
    Py_DECREF(cache);
    cache = NULL;
}

static PyObject *leave(PyObject *self, PyObject *unused)
{
    exit(0); // with the interpreter alive
}

static void fail(void)
{
    Py_FatalError("for another reason");
}

static PyMethodDef methods[] = {{"leave", leave, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "late", NULL, -1, methods};

PyMODINIT_FUNC PyInit_late(void)
{
    cache = Py_BuildValue("{s:[i]}", "rows", 1);
    atexit(getenv("FAIL") ? fail : drop_cache);
    return PyModule_Create(&module);
}
