from detspec.libraries import library


def built_in(library_name, name):
    (subject,) = (one for one in library(library_name).subjects() if one.name.endswith(name))
    return subject


def by_pycocotools(operation):
    (adapter,) = (one for one in library("pycocotools").adapters if one.operation == operation)
    return adapter.function
