format_version: 1
columns:
  record_id: id
  redcap_event_name: other
  cea_side: {key: operated_side, values: {"1": left, "2": right}}
  preop_sbp: {key: systolic_mmhg, unit: mmHg}
  contra_occl: {key: stenoses.contra, values: {"yes": occluded, "no": ""}}
  acom: "?"
  form_complete: omit
