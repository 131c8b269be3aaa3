"""The mapping keys that each named system implies. The user's own keys win."""

from typing import Any

_KSERVE_RESPONSES = {
    "header('ce_type')": "org.kubeflow.serving.inference.response",
    # A transformer in front of the predictor logs the same answer again.
    "header('ce_component') || 'predictor'": "predictor",
}

PRESETS: dict[str, dict[str, Any]] = {
    "kserve-v1": {
        "keep": _KSERVE_RESPONSES,
        "each": "predictions",
        "fields": {
            "id": ["header('ce_id')", "row()"],
            "model": "header('ce_inferenceservicename')",
            "probability": "item()[1]",
            "time": "header('ce_time')",
        },
    },
    "kserve-v2": {
        "keep": _KSERVE_RESPONSES,
        "each": "tensor(@, 'predict_proba')",
        "fields": {
            "id": ["id || header('ce_id')", "row()"],
            "model": "model_name",
            "probability": "item()[1]",
            "time": "header('ce_time')",
        },
    },
    "seldon-v2": {
        "format": "protobuf",
        "message": "inference.ModelInferResponse",
        "each": "tensor(@, 'predict_proba')",
        "fields": {
            "id": ["header('x-request-id')", "row()"],
            "model": "model_name",
            "probability": "item()[1]",
            "time": None,
        },
    },
    "sagemaker-capture": {
        "fields": {
            "id": "eventMetadata.inferenceId || eventMetadata.eventId",
            "probability": "captured(captureData.endpointOutput) | predictions[0].score || @",
            "time": "eventMetadata.inferenceTime",
        },
    },
    "sagemaker-ground-truth": {
        "fields": {"id": "eventMetadata.eventId", "label": "groundTruthData.data", "time": None},
    },
    "debezium": {
        "keep": {"payload.op || op": ["r", "c", "u"]},
        "root": "connect(@).after",
        "label_values": {"pending": [None]},
    },
    "connect": {"root": "connect(@)"},
    "spark": {"fields": {"probability": "vector(probability)[1]"}},
    # Flink's JSON needs nothing beyond the defaults; the name is here for those who look for it.
    "flink": {},
    "pandas": {"label_values": {"pending": [None]}},
}
