# The closed loop of hemosim: 83 arteries, 36 Windkessels, veins, lungs and heart.
# Copy and edit it, then pass network=FILE. Keys and sources: docs/networks.md and docs/model.md.
# Numbers: Liang et al. (2009, 2011), Alastruey et al. (2007) and Reymond et al. (2009) with Yuhn's
# revisions, as tabulated in github.com/thomas-toch/Mechanistic-LMA-evaluation-with-1D0D-simulation.
# Where a key names no unit, the units are mmHg, mL and s.
format_version: 1

blood:
  density_kg_m3: 1055
  viscosity_pa_s: 0.0035
  friction_factor: 22         # force per volume is this times pi mu U / A; Poiseuille flow has 8
  stressed_volume_ml: 1220    # our choice: it sets the cardiac output

wall:                         # beta = 4/3 stiffness (k1 exp(k2 r) + k3)
  reference_pressure_mmhg: 85
  k1_pa: 2.0e+6
  k2_per_m: -2253
  k3_pa: 86500
  max_wave_speed_m_s: 35

ageing:                       # factors of 1, age and age^2; only the ratio to age 25 counts
  aortic_radius: [0.98, 0.0097]
  wave_speed:
    central: [5.49, -0.017, 0.001]
    brachial: [4.430797, 0.038, 0]
    radial: [9.16733, 0.038, 0]
    ulnar: [7.834711, 0.038, 0]
    femoral: [6.975143, 0.045, 0]
    post_tibial: [9.2291, 0.045, 0]
    ant_tibial: [10.19081, 0.045, 0]

heart:
  rate_per_min: 72
  ventricle_peak: 0.3         # times the square root of the period
  ventricle_relaxation: 0.5   # times the time to peak
  atrium_onset: 0.7953216     # share of the period
  atrium_peak: 0.9707602
  strain_rate_factor: 0.0005
  thorax_pressure_mmhg: -2.5
  # Resistance, inertance and loss are those of the valve that leads out of the chamber.
  right_atrium: {active_elastance: 0.055, passive_elastance: 0.06, resistance: 0.005, inertance: 0.0002, valve_loss: 1.6e-05}
  right_ventricle: {active_elastance: 0.52, passive_elastance: 0.043, resistance: 0.0025, inertance: 0.0005, valve_loss: 1.25e-05}
  left_atrium: {active_elastance: 0.07, passive_elastance: 0.075, resistance: 0.005, inertance: 0.0002, valve_loss: 1.6e-05}
  left_ventricle: {active_elastance: 2.87, passive_elastance: 0.06, resistance: 0.0025, inertance: 0.0005, valve_loss: 1.25e-05}
  aortic_root: {elastance: 1, volume_scale: 1, damping: 0.01}

# In order of flow. Resistance and inertance lead out of each compartment.
lungs:
  - {name: pulm_artery, elastance: 0.02, volume_scale: 20, damping: 0.01, resistance: 0.04, inertance: 0.0005}
  - {name: pulm_capillary, elastance: 0.02, volume_scale: 60, damping: 0.01, resistance: 0.04, inertance: 0.0005}
  - {name: pulm_vein, elastance: 0.02, volume_scale: 200, damping: 0.01, resistance: 0.005, inertance: 0.0005}
upper:
  - {name: upper_arteriole, compliance: 0.05, damping: 0.01, resistance: 0.6591064, inertance: 0.002}
  - {name: upper_capillary, compliance: 1, damping: 0.01, resistance: 0.09886595, inertance: 0.001}
  - {name: upper_vein, compliance: 15, damping: 0.01, resistance: 0.01977319, inertance: 0.0005}
  - {name: upper_cava, compliance: 5, damping: 0.01, resistance: 0.0005931957, inertance: 0.0005}
  - {name: upper_cava_thoracic, compliance: 2, damping: 0.01, resistance: 0.0005, inertance: 0.0005, in_thorax: true}
lower:
  - {name: lower_arteriole, compliance: 0.2, damping: 0.01, resistance: 0.2886017, inertance: 0.002}
  - {name: lower_capillary, compliance: 3, damping: 0.01, resistance: 0.04329026, inertance: 0.001}
  - {name: lower_vein, compliance: 75, damping: 0.01, resistance: 0.008658052, inertance: 0.0005}
  - {name: lower_cava, compliance: 15, damping: 0.01, resistance: 0.0002597416, inertance: 0.0005}
  - {name: lower_cava_thoracic, compliance: 3, damping: 0.01, resistance: 0.0005, inertance: 0.0005, in_thorax: true}

# At age 25 and the reference pressure. Node 0 is the aortic root, and flow is positive from the
# first node to the second. `arm` is the second segment of the left subclavian artery.
arteries:
  - {name: ascending_aorta, nodes: [0, 1], length_mm: 20, diameter_mm: [30.5, 28.4], stiffness: 0.48, ageing: central, dilates: true}
  - {name: aortic_arch_1, nodes: [1, 2], length_mm: 30, diameter_mm: [28.4, 26.84], stiffness: 0.48, ageing: central, dilates: true}
  - {name: brachiocephalic, nodes: [1, 3], length_mm: 35, diameter_mm: [13, 12.4], stiffness: 0.642, ageing: central, dilates: true}
  - {name: r_subclavian_1, nodes: [3, 4], length_mm: 35, diameter_mm: [8.5, 8.14], stiffness: 0.5136, ageing: central, dilates: true}
  - {name: r_cca, nodes: [3, 5], length_mm: 177, diameter_mm: [8, 7.4], stiffness: 0.642, ageing: central, dilates: true}
  - {name: r_va, nodes: [4, 6], length_mm: 135, diameter_mm: [3, 2.72], stiffness: 1.36, ageing: radial}
  - {name: r_subclavian_2, nodes: [4, 7], length_mm: 398, diameter_mm: [8.14, 4.6], stiffness: 0.91, ageing: brachial}
  - {name: r_radial, nodes: [7, 8], length_mm: 220, diameter_mm: [3.5, 2.8], stiffness: 1.12, ageing: radial,
     outlet: {resistance: 32.54884, compliance: 0.03804668, inertance: 0.0250273, r1: impedance, drains_to: upper}}
  - {name: r_ulnar_1, nodes: [7, 9], length_mm: 67, diameter_mm: [4.3, 4.3], stiffness: 1.2, ageing: ulnar}
  - {name: aortic_arch_2, nodes: [2, 10], length_mm: 40, diameter_mm: [26.84, 24.92], stiffness: 0.48, ageing: central, dilates: true}
  - {name: l_cca, nodes: [2, 11], length_mm: 208, diameter_mm: [8, 7.4], stiffness: 0.642, ageing: central, dilates: true}
  - {name: thoracic_aorta_1, nodes: [10, 12], length_mm: 55, diameter_mm: [24.92, 22.48], stiffness: 0.48, ageing: central, dilates: true}
  - {name: thoracic_aorta_2, nodes: [12, 13], length_mm: 105, diameter_mm: [22.48, 18.48], stiffness: 0.48, ageing: central, dilates: true}
  - {name: intercostals, nodes: [12, 14], length_mm: 73, diameter_mm: [6, 6], stiffness: 0.9095, ageing: central, dilates: true,
     outlet: {resistance: 8.049301, compliance: 0.1444987, inertance: 0.01284223, r1: impedance, drains_to: lower}}
  - {name: l_subclavian_1, nodes: [10, 15], length_mm: 35, diameter_mm: [8.5, 8.14], stiffness: 0.5136, ageing: central, dilates: true}
  - {name: l_va, nodes: [15, 6], length_mm: 135, diameter_mm: [3, 2.72], stiffness: 1.36, ageing: radial}
  - {name: arm, nodes: [15, 16], length_mm: 398, diameter_mm: [8.14, 4.6], stiffness: 0.91, ageing: brachial}
  - {name: l_ulnar_1, nodes: [16, 17], length_mm: 67, diameter_mm: [4.3, 4.3], stiffness: 1.2, ageing: ulnar}
  - {name: l_radial, nodes: [16, 18], length_mm: 220, diameter_mm: [3.5, 2.8], stiffness: 1.12, ageing: radial,
     outlet: {resistance: 32.54884, compliance: 0.03804668, inertance: 0.0250273, r1: impedance, drains_to: upper}}
  - {name: celiac_1, nodes: [13, 19], length_mm: 20, diameter_mm: [7, 6], stiffness: 0.6206, ageing: central, dilates: true}
  - {name: celiac_2, nodes: [19, 20], length_mm: 20, diameter_mm: [6, 5], stiffness: 0.749, ageing: central, dilates: true}
  - {name: hepatic, nodes: [19, 21], length_mm: 65, diameter_mm: [5.5, 5], stiffness: 0.8132, ageing: central, dilates: true,
     outlet: {resistance: 20.28676, compliance: 0.05534436, inertance: 0.02075084, r1: impedance, drains_to: lower}}
  - {name: splenic, nodes: [20, 22], length_mm: 55, diameter_mm: [4, 4], stiffness: 0.5992, ageing: central, dilates: true,
     outlet: {resistance: 13.64619, compliance: 0.08656905, inertance: 0.01659171, r1: impedance, drains_to: lower}}
  - {name: gastric, nodes: [20, 23], length_mm: 58, diameter_mm: [3.5, 3], stiffness: 0.5992, ageing: central, dilates: true,
     outlet: {resistance: 31.55587, compliance: 0.03713687, inertance: 0.02533202, r1: impedance, drains_to: lower}}
  - {name: abdominal_aorta_1, nodes: [13, 24], length_mm: 53, diameter_mm: [18.48, 16.76], stiffness: 0.48, ageing: central, dilates: true}
  - {name: sup_mesenteric, nodes: [24, 25], length_mm: 50, diameter_mm: [8, 7], stiffness: 0.6099, ageing: central, dilates: true,
     outlet: {resistance: 5.342556, compliance: 0.2159363, inertance: 0.01050533, r1: impedance, drains_to: lower}}
  - {name: abdominal_aorta_2, nodes: [24, 26], length_mm: 15, diameter_mm: [16.76, 16.28], stiffness: 0.48, ageing: central, dilates: true}
  - {name: r_renal, nodes: [26, 27], length_mm: 30, diameter_mm: [5.5, 5.5], stiffness: 0.642, ageing: central, dilates: true,
     outlet: {resistance: 6.662134, compliance: 0.1777418, inertance: 0.01157918, r1: impedance, drains_to: lower}}
  - {name: abdominal_aorta_3, nodes: [26, 28], length_mm: 15, diameter_mm: [16.28, 15.84], stiffness: 0.48, ageing: central, dilates: true}
  - {name: l_renal, nodes: [28, 29], length_mm: 30, diameter_mm: [5.5, 5.5], stiffness: 0.642, ageing: central, dilates: true,
     outlet: {resistance: 6.662134, compliance: 0.1777418, inertance: 0.01157918, r1: impedance, drains_to: lower}}
  - {name: abdominal_aorta_4, nodes: [28, 30], length_mm: 125, diameter_mm: [15.84, 12.54], stiffness: 0.48, ageing: central, dilates: true}
  - {name: inf_mesenteric, nodes: [30, 31], length_mm: 38, diameter_mm: [4, 3.5], stiffness: 0.535, ageing: central, dilates: true,
     outlet: {resistance: 38.46466, compliance: 0.02920164, inertance: 0.02856728, r1: impedance, drains_to: lower}}
  - {name: abdominal_aorta_5, nodes: [30, 32], length_mm: 80, diameter_mm: [12.54, 11], stiffness: 0.48, ageing: central, dilates: true}
  - {name: r_com_iliac, nodes: [32, 33], length_mm: 58, diameter_mm: [8, 7.4], stiffness: 0.5529225, ageing: central, dilates: true}
  - {name: r_ext_iliac, nodes: [33, 34], length_mm: 145, diameter_mm: [7.4, 6.28], stiffness: 0.90415, ageing: central, dilates: true}
  - {name: r_int_iliac, nodes: [33, 35], length_mm: 45, diameter_mm: [4, 4], stiffness: 1.495, ageing: femoral,
     outlet: {resistance: 31.67488, compliance: 0.03616717, inertance: 0.02566937, r1: impedance, drains_to: lower}}
  - {name: r_deep_femoral, nodes: [34, 36], length_mm: 113, diameter_mm: [4, 4], stiffness: 0.91, ageing: femoral,
     outlet: {resistance: 19.38131, compliance: 0.06017481, inertance: 0.01990055, r1: impedance, drains_to: lower}}
  - {name: r_femoral, nodes: [34, 37], length_mm: 443, diameter_mm: [6.28, 5.5], stiffness: 1.17, ageing: femoral}
  - {name: r_ext_carotid_1, nodes: [5, 38], length_mm: 41, diameter_mm: [5, 4], stiffness: 1, ageing: femoral}
  - {name: l_ica1, nodes: [11, 39], length_mm: 176, diameter_mm: [5, 4], stiffness: 1, ageing: femoral}
  - {name: r_post_tibial, nodes: [37, 40], length_mm: 322, diameter_mm: [5, 5], stiffness: 1.82, ageing: post_tibial,
     outlet: {resistance: 19.14279, compliance: 0.06017481, inertance: 0.01990055, r1: impedance, drains_to: lower}}
  - {name: r_ant_tibial, nodes: [37, 41], length_mm: 344, diameter_mm: [3.5, 3.5], stiffness: 1.625, ageing: ant_tibial,
     outlet: {resistance: 42.51633, compliance: 0.02710147, inertance: 0.02965351, r1: impedance, drains_to: lower}}
  - {name: r_interosseous, nodes: [9, 42], length_mm: 70, diameter_mm: [2, 2], stiffness: 1.3,
     outlet: {resistance: 463.4295, compliance: 0.002383115, inertance: 0.1, r1: impedance, drains_to: upper}}
  - {name: r_ulnar_2, nodes: [9, 43], length_mm: 170, diameter_mm: [4.06, 3.6], stiffness: 2.2, ageing: radial,
     outlet: {resistance: 31.32101, compliance: 0.03804668, inertance: 0.0250273, r1: impedance, drains_to: upper}}
  - {name: l_ulnar_2, nodes: [17, 44], length_mm: 170, diameter_mm: [4.06, 3.6], stiffness: 2.2, ageing: radial,
     outlet: {resistance: 31.32101, compliance: 0.03804668, inertance: 0.0250273, r1: impedance, drains_to: upper}}
  - {name: l_interosseous, nodes: [17, 45], length_mm: 70, diameter_mm: [2, 2], stiffness: 1.3,
     outlet: {resistance: 463.4295, compliance: 0.002383115, inertance: 0.1, r1: impedance, drains_to: upper}}
  - {name: r_ica1, nodes: [5, 46], length_mm: 176, diameter_mm: [5, 4], stiffness: 1, ageing: femoral}
  - {name: l_ext_carotid_1, nodes: [11, 47], length_mm: 41, diameter_mm: [5, 4], stiffness: 1, ageing: femoral}
  - {name: l_com_iliac, nodes: [32, 48], length_mm: 58, diameter_mm: [8, 7.4], stiffness: 0.5529225, ageing: central, dilates: true}
  - {name: l_ext_iliac, nodes: [48, 49], length_mm: 145, diameter_mm: [7.4, 6.28], stiffness: 0.90415, ageing: central, dilates: true}
  - {name: l_int_iliac, nodes: [48, 50], length_mm: 45, diameter_mm: [4, 4], stiffness: 1.495, ageing: femoral,
     outlet: {resistance: 31.67488, compliance: 0.03616717, inertance: 0.02566937, r1: impedance, drains_to: lower}}
  - {name: l_deep_femoral, nodes: [49, 51], length_mm: 113, diameter_mm: [4, 4], stiffness: 0.91, ageing: femoral,
     outlet: {resistance: 19.38131, compliance: 0.06017481, inertance: 0.01990055, r1: impedance, drains_to: lower}}
  - {name: l_femoral, nodes: [49, 52], length_mm: 443, diameter_mm: [6.28, 5.5], stiffness: 1.17, ageing: femoral}
  - {name: l_post_tibial, nodes: [52, 53], length_mm: 322, diameter_mm: [5, 5], stiffness: 1.82, ageing: post_tibial,
     outlet: {resistance: 19.14279, compliance: 0.06017481, inertance: 0.01990055, r1: impedance, drains_to: lower}}
  - {name: l_ant_tibial, nodes: [52, 54], length_mm: 344, diameter_mm: [3.5, 3.5], stiffness: 1.625, ageing: ant_tibial,
     outlet: {resistance: 42.51633, compliance: 0.02710147, inertance: 0.02965351, r1: impedance, drains_to: lower}}
  - {name: ba, nodes: [6, 55], length_mm: 29, diameter_mm: [3.24, 3.24], stiffness: 1}
  - {name: r_p1, nodes: [55, 56], length_mm: 5, diameter_mm: [2.14, 2.14], stiffness: 1}
  - {name: r_p2, nodes: [56, 57], length_mm: 86, diameter_mm: [2.1, 2.1], stiffness: 1,
     outlet: {resistance: 29.7388, compliance: 0.03929124, inertance: 0.02462774, r1: 0.2, drains_to: upper}}
  - {name: r_pcoa, nodes: [46, 56], length_mm: 15, diameter_mm: [1.46, 1.46], stiffness: 1}
  - {name: r_ica2, nodes: [46, 58], length_mm: 5, diameter_mm: [4, 4], stiffness: 1}
  - {name: r_mca, nodes: [58, 59], length_mm: 119, diameter_mm: [2.86, 2.86], stiffness: 1,
     outlet: {resistance: 14.5996, compliance: 0.08003469, inertance: 0.01725573, r1: 0.2, drains_to: upper}}
  - {name: r_a1, nodes: [58, 60], length_mm: 12, diameter_mm: [2.34, 2.34], stiffness: 1}
  - {name: r_a2, nodes: [60, 61], length_mm: 103, diameter_mm: [2.4, 2.4], stiffness: 1,
     outlet: {resistance: 29.45, compliance: 0.03967655, inertance: 0.02450787, r1: 0.2, drains_to: upper}}
  - {name: acoa, nodes: [60, 62], length_mm: 3, diameter_mm: [1.48, 1.48], stiffness: 1}
  - {name: l_a2, nodes: [62, 63], length_mm: 103, diameter_mm: [2.4, 2.4], stiffness: 1,
     outlet: {resistance: 29.45, compliance: 0.03967655, inertance: 0.02450787, r1: 0.2, drains_to: upper}}
  - {name: l_a1, nodes: [64, 62], length_mm: 12, diameter_mm: [2.34, 2.34], stiffness: 1}
  - {name: l_mca, nodes: [64, 65], length_mm: 119, diameter_mm: [2.86, 2.86], stiffness: 1,
     outlet: {resistance: 14.5996, compliance: 0.08003469, inertance: 0.01725573, r1: 0.2, drains_to: upper}}
  - {name: l_ica2, nodes: [39, 64], length_mm: 5, diameter_mm: [4, 4], stiffness: 1}
  - {name: l_pcoa, nodes: [39, 66], length_mm: 15, diameter_mm: [1.46, 1.46], stiffness: 1}
  - {name: l_p2, nodes: [66, 67], length_mm: 86, diameter_mm: [2.1, 2.1], stiffness: 1,
     outlet: {resistance: 29.7388, compliance: 0.03929124, inertance: 0.02462774, r1: 0.2, drains_to: upper}}
  - {name: l_p1, nodes: [55, 66], length_mm: 5, diameter_mm: [2.14, 2.14], stiffness: 1}
  - {name: l_ext_carotid_2, nodes: [47, 68], length_mm: 61, diameter_mm: [4, 3.5], stiffness: 1}
  - {name: r_ext_carotid_2, nodes: [38, 69], length_mm: 61, diameter_mm: [4, 3.5], stiffness: 1}
  - {name: l_ext_carotid_branches, nodes: [47, 70], length_mm: 101, diameter_mm: [2, 1], stiffness: 1,
     outlet: {resistance: 171.456, compliance: 0.006815011, inertance: 0.05913426, r1: 0.2, drains_to: upper}}
  - {name: r_ext_carotid_branches, nodes: [38, 71], length_mm: 101, diameter_mm: [2, 1], stiffness: 1,
     outlet: {resistance: 171.456, compliance: 0.006815011, inertance: 0.05913426, r1: 0.2, drains_to: upper}}
  - {name: l_superf_temp, nodes: [68, 72], length_mm: 61, diameter_mm: [3.2, 3], stiffness: 1}
  - {name: r_superf_temp, nodes: [69, 73], length_mm: 61, diameter_mm: [3.2, 3], stiffness: 1}
  - {name: l_maxillary, nodes: [68, 74], length_mm: 91, diameter_mm: [2.2, 1], stiffness: 1,
     outlet: {resistance: 142.88, compliance: 0.008178013, inertance: 0.05398195, r1: 0.2, drains_to: upper}}
  - {name: r_maxillary, nodes: [69, 75], length_mm: 91, diameter_mm: [2.2, 1], stiffness: 1,
     outlet: {resistance: 142.88, compliance: 0.008178013, inertance: 0.05398195, r1: 0.2, drains_to: upper}}
  - {name: l_superf_temp_fron_bran, nodes: [72, 76], length_mm: 100, diameter_mm: [2.2, 1.4], stiffness: 1,
     outlet: {resistance: 142.88, compliance: 0.008178013, inertance: 0.05398195, r1: 0.2, drains_to: upper}}
  - {name: r_superf_temp_fron_bran, nodes: [73, 77], length_mm: 100, diameter_mm: [2.2, 1.4], stiffness: 1,
     outlet: {resistance: 142.88, compliance: 0.008178013, inertance: 0.05398195, r1: 0.2, drains_to: upper}}
  - {name: l_superf_temp_pari_bran, nodes: [72, 78], length_mm: 101, diameter_mm: [2.2, 1.4], stiffness: 1,
     outlet: {resistance: 142.88, compliance: 0.008178013, inertance: 0.05398195, r1: 0.2, drains_to: upper}}
  - {name: r_superf_temp_pari_bran, nodes: [73, 79], length_mm: 101, diameter_mm: [2.2, 1.4], stiffness: 1,
     outlet: {resistance: 142.88, compliance: 0.008178013, inertance: 0.05398195, r1: 0.2, drains_to: upper}}
