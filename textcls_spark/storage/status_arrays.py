"""Conversion of an array of Hadoop ``FileStatus``, in a constant number of Py4J calls."""

from typing import Any

from textcls_spark.storage.filesystem import FileStatus

GETTER_NAMES = ("getPath", "isDirectory", "getLen", "getModificationTime")
SEPARATOR = "//\x1f"  # Hadoop normalizes a double slash, so no path contains this


def convert_status_array(gateway: Any, statuses: Any) -> list[FileStatus]:
    """Apply each getter to all ``statuses`` inside the JVM, and fetch its values as one string."""
    from py4j.java_gateway import get_java_class

    java, status_count = gateway.jvm.java, len(statuses)
    status_class = get_java_class(gateway.jvm.org.apache.hadoop.fs.FileStatus)
    operator_class = get_java_class(java.util.function.UnaryOperator)
    objects = gateway.new_array(java.lang.Object, status_count)  # Py4J arrays are not covariant
    java.lang.System.arraycopy(statuses, 0, objects, 0, status_count)
    columns = []
    for name in GETTER_NAMES:
        getter = status_class.getMethod(name, gateway.new_array(java.lang.Class, 0))
        handle = java.lang.invoke.MethodHandles.publicLookup().unreflect(getter)
        values = java.util.ArrayList(java.util.Arrays.asList(objects))
        values.replaceAll(
            java.lang.invoke.MethodHandleProxies.asInterfaceInstance(operator_class, handle)
        )
        text = gateway.jvm.org.apache.commons.lang3.StringUtils.join(values, SEPARATOR)
        columns.append(text.split(SEPARATOR)[:status_count])
    return [
        FileStatus(path, is_directory == "true", int(size), int(modified_ms) * 1_000_000)
        for path, is_directory, size, modified_ms in zip(*columns, strict=True)
    ]
